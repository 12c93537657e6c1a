package main

import (
	"bytes"
	"fmt"
	"net"
	"strconv"
)

// Indexes into environment.receivers and event.deliveries.
const (
	deewanReceiver = iota
	nextPDFReceiver
	standardReceiver
	blockingReceiver // blocks a request while its sender is killed or suspended
	failingReceiver  // fails every request
	batchingReceiver
	pollingReceiver
	receiverCount
)

// topic is an event name and its subscribers.
type topic struct {
	name            string
	receiverIndexes []int
}

var (
	singleReceiverTopic = &topic{"load.single", []int{deewanReceiver}}
	fanOutTopic         = &topic{"load.fan_out", []int{deewanReceiver, nextPDFReceiver, standardReceiver, batchingReceiver, pollingReceiver}}
	blockingTopic       = &topic{"blocking", []int{blockingReceiver}}
	failingTopic        = &topic{"failing", []int{failingReceiver}}
	topics              = []*topic{singleReceiverTopic, fanOutTopic, blockingTopic, failingTopic}
)

const (
	defaultPadding = 200
	// maxPadding brings an event's data close to the limit of 1 MiB.
	maxPadding      = 1<<20 - 128
	oversizePadding = 1 << 20

	serialPrefix = `{"n":`
)

var padding = bytes.Repeat([]byte("x"), oversizePadding)

// buildData returns an event's data in parts, so that large events share their padding. Re-encoding would change it.
func buildData(serial, paddingBytes int) net.Buffers {
	head := fmt.Appendf(nil, `%s%d,  "x":1.10,"text":"<b>&/ ไทย Việt","pad":"`, serialPrefix, serial)
	return net.Buffers{head, padding[:paddingBytes], []byte(`"}`)}
}

// parseSerial finds the event's serial number in body. rest is body from the start of the event's data.
func parseSerial(body []byte) (serial int, rest []byte, found bool) {
	start := bytes.Index(body, []byte(serialPrefix))
	if start < 0 {
		return 0, nil, false
	}
	digits, _, _ := bytes.Cut(body[start+len(serialPrefix):], []byte(","))
	serial, err := strconv.Atoi(string(digits))
	return serial, body[start:], err == nil
}

func hasPrefixParts(text []byte, parts net.Buffers) (ok bool) {
	for _, part := range parts {
		if text, ok = bytes.CutPrefix(text, part); !ok {
			return false
		}
	}
	return true
}

// buildBody returns the API request body: a single event, or a batch.
func (r *request) buildBody() (body net.Buffers) {
	for i := range r.count {
		if i > 0 {
			body = append(body, []byte(","))
		}
		body = append(body, []byte(`{"event":"`+r.topic.name+`","data":`))
		body = append(append(body, buildData(r.first+i, r.paddingBytes)...), []byte("}"))
	}
	if r.count == 1 {
		return body
	}
	return append(append(net.Buffers{[]byte(`{"events":[`)}, body...), []byte("]}"))
}
