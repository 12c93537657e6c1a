package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"postern/models/wait"
)

const mebibyte = 1 << 20

// cpuTime is CPU time by process group.
type cpuTime struct{ sender, postgres, generator float64 }

// since returns (c - earlier) * factor.
func (c cpuTime) since(earlier cpuTime, factor float64) cpuTime {
	return cpuTime{
		(c.sender - earlier.sender) * factor,
		(c.postgres - earlier.postgres) * factor,
		(c.generator - earlier.generator) * factor,
	}
}

// readCPUTime returns cumulative CPU seconds. sender is nil for the ceiling.
func (env *environment) readCPUTime(sender *service) (cpuTime, error) {
	self, selfErr := readStat(os.Getpid())
	postgres, postgresErr := env.postgres.readCPUTime()
	total := cpuTime{postgres: postgres, generator: self.CPUTime()}
	if sender == nil {
		return total, errors.Join(selfErr, postgresErr)
	}
	stat, err := readStat(sender.process.Pid)
	total.sender = stat.CPUTime()
	return total, errors.Join(selfErr, postgresErr, err)
}

// measureIdleCPU returns the CPU usage, in percent of a core, over 20 s that start after a delay of 2 s.
func (env *environment) measureIdleCPU(ctx context.Context, sender *service) (cpuTime, error) {
	duration := env.scaleDuration(20 * time.Second)
	if err := wait.Sleep(ctx, duration/10); err != nil {
		return cpuTime{}, err
	}
	before, err := env.readCPUTime(sender)
	if err := errors.Join(err, wait.Sleep(ctx, duration)); err != nil {
		return cpuTime{}, err
	}
	after, err := env.readCPUTime(sender)
	return after.since(before, 100/duration.Seconds()), err
}

func readStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// memoryUsage is a process's current and peak resident size, in MiB.
type memoryUsage struct{ now, peak float64 }

func (s *service) readMemory() (memoryUsage, error) {
	if s == nil {
		return memoryUsage{}, nil
	}
	process, err := procfs.NewProc(s.process.Pid)
	if err != nil {
		return memoryUsage{}, err
	}
	status, err := process.NewStatus()
	return memoryUsage{float64(status.VmRSS) / mebibyte, float64(status.VmHWM) / mebibyte}, err
}
