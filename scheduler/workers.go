package scheduler

// startJobs starts a worker for each job that can be sent now.
func (s *Scheduler) startJobs(jobs []*job) {
	for _, j := range s.limiter.admitJobs(jobs) {
		go s.runWorker(j)
	}
}

// runWorker delivers j, and then its receiver's prefetched jobs.
func (s *Scheduler) runWorker(j *job) {
	for j != nil {
		s.deliver(j)
		var stale []*job
		j, stale = s.limiter.finishJob(j)
		s.releaseJobs(0, stale...)
	}
}
