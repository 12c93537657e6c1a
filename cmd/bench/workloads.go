package main

import (
	"context"
	"fmt"
	"slices"
)

type workload struct {
	name        string
	description string
	run         func(context.Context, *environment, *table) error
}

// workloads run in this order. The last runs only if it is named.
var workloads = []workload{
	{"one", "1 receiver, 64 clients", benchmarkOneReceiver},
	{"ten", "10 receivers, 64 clients", benchmarkTenReceivers},
	{"latency", "50 events a second, alone and beside 9 receivers that never respond", benchmarkLatency},
	{"slow", "200 receivers that take 100 ms, over TLS", benchmarkSlowReceivers},
	{"sql", "postern.emit from 32 connections", benchmarkSQLEmit},
	{"backlog", "50 events a second beside another site's backlog of 1,000,000", benchmarkBacklog},
	{"sites", "10,000 sites with idle receivers", benchmarkIdleSites},
	{"active", "5,000 active sites with 2 receivers and a key each", benchmarkActiveSites},
	{"recovery", "replay and backfill to a receiver that takes 100 ms", benchmarkRecovery},
	{"storage", "stored bytes and WAL for a 1 KB delivery", benchmarkStorage},
	{"history", "lists, pages, export, recovery and pruning over 5,000,000 deliveries", benchmarkHistory},
	{"sizes", "events of 100 B, 64 KB and 1 MiB, the last also to 200 slow receivers", benchmarkEventSizes},
	{"batches", "batches of 100 and 1,000 events", benchmarkBatches},
	{"contracts", "each signed contract, and a template", benchmarkContracts},
	{"controls", "a filter and headers, order, and a rate limit", benchmarkControls},
	{"ordered", "1 and 10 ordered receivers, with the database 1 ms away each way", benchmarkOrdered},
	{"roles", "--role web with --role scheduler, at 50 and 3 events a second", benchmarkRoles},
	{"startup", "time until ready", benchmarkStartup},
	{"hanging", "a healthy site beside 3,000 hanging receivers on 1,500 sites", benchmarkHangingSites},
	{"siblings", "1 MiB events beside 23 hanging receivers of the same site", benchmarkHangingSiblings},
	{"filters", "a healthy site beside 1,000 filters over 95 KB events", benchmarkFilters},
	{"uploads", "a healthy site beside 64 and 400 clients that post 1 MB events", benchmarkLargeBodies},
	{"searches", "list calls beside 24 data searches, and 24 exports", benchmarkSearches},
	{"retries", "idle CPU and postern.emit beside 20,000 receivers that wait for a retry", benchmarkWaitingRetries},
	{"transaction", "4,500 events a second and an ordered receiver during a 2-minute transaction", benchmarkLongTransaction},
	{"backup", "the same during a minute of repeated backups", benchmarkBackups},
	{"tuning", "the baseline under other settings (only if named)", benchmarkBaselineSettings},
}

func selectWorkloads(names []string) ([]workload, error) {
	if len(names) == 0 {
		return workloads[:len(workloads)-1], nil
	}
	var selected []workload
	for _, name := range names {
		index := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if index < 0 {
			return nil, fmt.Errorf("unknown workload %q: -h lists the names, and flags must precede them", name)
		}
		selected = append(selected, workloads[index])
	}
	return selected, nil
}
