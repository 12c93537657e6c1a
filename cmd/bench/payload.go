package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	eventName = "content.published"
	kilobyte  = 1000

	// Data starts with a serial number, so that a receiver finds it without decoding JSON.
	serialLabel  = `{"serial":"`
	serialDigits = 10
)

var words = strings.Fields(`about after annual archive board budget campaign change city council customer draft editor
	election energy festival from guide harbour health into local market museum new notice opening policy price
	public quarter region release report review river school season service summer team the ticket travel update
	water weekly with year`)

// payloads are variants of event data of one size, each without the serial number prefix.
type payloads [][]byte

func newPayloads(size int) payloads {
	random := rand.New(rand.NewPCG(1, 2))
	p := make(payloads, 16)
	for i := range p {
		p[i] = newPayload(random, size-len(serialLabel)-serialDigits)
	}
	return p
}

func newPayload(random *rand.Rand, size int) []byte {
	generateText := func(length int) string {
		var text strings.Builder
		for text.Len() < length {
			text.WriteString(words[random.IntN(len(words))] + " ")
		}
		return text.String()[:length]
	}
	const longestBlock, summary, end = 160, `],"summary":"`, `"}`
	data := fmt.Appendf(nil, `","instance_id":"%08x","locale":"en","blocks":[`, random.Uint32())
	for comma := ""; size-len(data) > longestBlock; comma = "," {
		data = fmt.Appendf(data, `%s{"id":"%016x","version":%d,"visible":%t,"text":"%s"}`,
			comma, random.Uint64(), random.IntN(1000), random.IntN(2) == 0, generateText(60))
	}
	data = append(data, summary...)
	return append(data, generateText(size-len(data)-len(end))+end...)
}

// append writes the data of the event with this serial number.
func (p payloads) append(buffer []byte, serial int) []byte {
	return append(fmt.Appendf(buffer, "%s%0*d", serialLabel, serialDigits, serial), p[serial%len(p)]...)
}

func (p payloads) getSize() int { return len(serialLabel) + serialDigits + len(p[0]) }

func (p payloads) buildData(serial int) []byte { return p.append(make([]byte, 0, p.getSize()), serial) }

// parseSerial extracts the serial number from a delivery's body, and checks the rest of the data.
func (p payloads) parseSerial(body []byte) (int, error) {
	_, rest, _ := bytes.Cut(body, []byte(serialLabel))
	serial, err := strconv.Atoi(string(rest[:min(serialDigits, len(rest))]))
	if err != nil || serial < 0 || len(rest) < serialDigits || !bytes.HasPrefix(rest[serialDigits:], p[serial%len(p)]) {
		return 0, errors.New("a delivery does not hold the data that was emitted")
	}
	return serial, nil
}
