package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"uuid"

	"postern/models/contract"
)

type receiver struct {
	url      string
	contract *contract.Contract
	keys     [][]byte
}

type newReceiver struct {
	URL      string `json:"url"`
	Contract string `json:"contract"`
	Secret   string `json:"secret"`
}

// receivers all subscribe to every event.
type receivers struct {
	mu   sync.RWMutex
	byID map[string]receiver
}

func (r *receivers) add(_ context.Context, input newReceiver) (id string, err error) {
	protocol, known := contract.Lookup(input.Contract)
	if !known {
		return "", fmt.Errorf("unknown contract %q", input.Contract)
	}
	key, err := protocol.Key(input.Secret)
	if err != nil {
		return "", err
	}
	id = uuid.New().String()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID[id] = receiver{input.URL, protocol, [][]byte{key}}
	return id, nil
}

func (r *receivers) listIDs() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.byID))
}

func (r *receivers) get(id string) receiver {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byID[id]
}
