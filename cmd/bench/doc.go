// Bench measures the postern binary through its API and command line, on Linux:
//
//	go run -C cmd/bench .                     every workload
//	go run -C cmd/bench . one ten             some of them; -h lists the names
//	go run -C cmd/bench . -scale 0.01 -runs 1 -seconds 0.3    only to see that it works
//
// It prints a Markdown table, a row as soon as it is known, and each run's figures on standard error.
//
// # Systems
//
// Postern runs on its default settings. The baseline, in ./baseline, is net/http in front
// of River; its flags give each setting with the reason for it, and the workload "tuning"
// tries others. The ceiling is the generator posting directly to the receivers.
//
// They alternate on one PostgreSQL server, which is checked to be durable and to have the default
// autovacuum settings. Each figure is the median of the runs.
//
// # Databases
//
// A run gets a new process and a clone of its system's used database: one that was loaded with
// 60,000 deliveries to ten receivers, drained, and then vacuumed and analysed with none pending.
// It keeps its history, which for River is the completed jobs. A workload that seeds many rows
// does so in such a clone, and keeps it from run to run. Only "one", "ten" and "startup" also
// measure a new database.
//
// # A run
//
// The generator warms the system up for a quarter of the run's duration, waits for those
// deliveries, emits for the run's duration, and waits again. The rate is the deliveries that
// arrived, over the time from the first emit to the last arrival, so a backlog counts against
// the system. Latency runs from just before the emit to the arrival. If a fixed-rate generator
// falls behind, it counts from when the event was due. With slow receivers, large events and
// batches, emitting pauses while a set number of deliveries is outstanding, which keeps runs short.
//
// Events are 1 KB of varied JSON unless the workload says otherwise, and each carries a
// serial number. A run fails if an emit is refused, if a receiver misses a number, or if a
// signature is wrong; those of every 16th event are verified. Each measured receiver has its own
// port on 127.0.0.1, except that those of "active" share two, and uses HTTP/1.1. Seeded deliveries
// are counted, but not checked one by one.
//
// CPU time and resident memory come from /proc. The generator and the receivers are one
// process, and share the machine with the system and PostgreSQL.
//
// # Isolation
//
// The workloads from "hanging" to "backup" measure a healthy site that emits 20 events a second
// beside another load. They run once, whatever -runs says. A refused emit, or a delivery that has
// not arrived 15 s after the last emit, does not fail them: it is a missed target, and counts as
// an infinite latency in the percentiles.
package main
