package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// faultType is one kind of fault. Its inject returns once the system has recovered.
type faultType struct {
	name string
	// weight is its relative frequency in a long run. Slow faults have low weights.
	weight     int
	atReceiver bool
	inject     func(*suite, context.Context, *rand.Rand) error
}

var faultTypes = []faultType{
	{"Postern killed", 10, false, restartAfter(syscall.SIGKILL)},
	{"Postern killed in mid-send, and the resend timed", 1, false, (*suite).killSender},
	{"Postern suspended past its lease", 1, false, (*suite).suspendSender},
	{"Postern stopped with SIGTERM", 3, false, restartAfter(syscall.SIGTERM)},
	{"Postern overloaded", 1, false, (*suite).overload},
	{"PostgreSQL restarted", 2, false, (*suite).restartDatabase},
	{"PostgreSQL killed", 2, false, (*suite).killDatabase},
	{"PostgreSQL out of connections", 2, false, (*suite).exhaustConnections},
	{"PostgreSQL refusing connections", 2, false, (*suite).refuseConnections},
	{"PostgreSQL unresponsive", 1, false, (*suite).dropDatabaseTraffic},
	{"PostgreSQL failed over", 1, false, (*suite).failOver},
	{"receiver hanging", 6, true, injectReceiverFault(hanging)},
	{"receiver trickling", 6, true, injectReceiverFault(trickling)},
	{"receiver resetting in mid-response", 6, true, injectReceiverFault(resetting)},
	{"receiver with a bad certificate", 6, true, injectReceiverFault(badCertificate)},
}

// shuffleFaults chooses the faults: one of each type first, then shuffled batches with weight copies of each.
func shuffleFaults(seed uint64, faults int) (senderFaults, receiverFaults []faultType) {
	random := rand.New(rand.NewPCG(seed, 0))
	var faultSequence, weighted []faultType
	for _, k := range faultTypes {
		weighted = append(weighted, slices.Repeat([]faultType{k}, k.weight)...)
	}
	for batch := slices.Clone(faultTypes); len(faultSequence) < faults; batch = weighted {
		random.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
		faultSequence = append(faultSequence, batch...)
	}
	for _, k := range faultSequence[:faults] {
		if k.atReceiver {
			receiverFaults = append(receiverFaults, k)
		} else {
			senderFaults = append(senderFaults, k)
		}
	}
	return senderFaults, receiverFaults
}

func randomDuration(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func chooseRandom[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
