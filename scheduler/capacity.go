package scheduler

// MaxRequests is the most requests that a process has in flight, if it has the file descriptors for them.
const MaxRequests = 6656

// capacity is an amount of sending: requests in flight, and the bytes of their data.
type capacity struct{ requests, bytes int }

func (c *capacity) add(more capacity) {
	c.requests += more.requests
	c.bytes += more.bytes
}

func (c capacity) negate() capacity { return capacity{-c.requests, -c.bytes} }

// poolID names one of the separate pools of capacity. Receivers that hang fill only their own.
type poolID int

const (
	// responsivePool serves receivers whose requests complete.
	responsivePool poolID = iota
	// unresponsivePool serves receivers that have not responded yet, have stopped responding, or timed out.
	unresponsivePool
	// firstRequestPool gives one request to an idle receiver whose own pool is exhausted, unless it timed
	// out last. A receiver is therefore tried at once, even while thousands of others begin to hang.
	firstRequestPool
	poolCount
)

// pool bounds sockets and memory.
type pool struct {
	limit, inUse capacity
	// A receiver is active while it has deliveries due or in flight.
	activeReceiverCount, activeSiteCount int
}

// newPools divides maxRequests in the ratio 4:1:8. At MaxRequests, the pools hold 2,048, 512 and 4,096 requests.
func newPools(maxRequests int) [poolCount]pool {
	unit := max(maxRequests/(4+1+8), 1)
	return [poolCount]pool{
		responsivePool:   {limit: capacity{4 * unit, 32 << 20}},
		unresponsivePool: {limit: capacity{unit, 8 << 20}},
		firstRequestPool: {limit: capacity{8 * unit, 24 << 20}},
	}
}

// getFairShare returns how much more a receiver may take, given what it and its site have in use.
//
// Nobody may take all that is left: a site may use three times what stays free, and a receiver as much as
// its site could still take. So a hundred busy receivers of one site converge on about 15 of 2,048 requests
// each, which leaves 15 for the site's next receiver and over 500 for other sites.
func (p *pool) getFairShare(site, receiver capacity) capacity {
	getShare := func(free, site, receiver int) int {
		siteMayTake := (3*free - site) / 4      // the largest x with site + x <= 3 * (free - x)
		return max(0, (siteMayTake-receiver)/2) // the largest y with receiver + y <= siteMayTake - y
	}
	return capacity{
		requests: getShare(p.limit.requests-p.inUse.requests, site.requests, receiver.requests),
		bytes:    getShare(p.limit.bytes-p.inUse.bytes, site.bytes, receiver.bytes),
	}
}

// getMinimumShare grants one request to a receiver with none in flight, while its site uses less than
// seven times what stays free.
func (p *pool) getMinimumShare(site capacity) capacity {
	if site.requests >= 7*(p.limit.requests-p.inUse.requests) {
		return capacity{}
	}
	return capacity{requests: 1, bytes: max(0, (7*(p.limit.bytes-p.inUse.bytes)-site.bytes)/8)}
}

// getEvenShare returns an active receiver's equal part of the requests: among all active receivers or, if
// that is more, of its site's part. This cap keeps each receiver's connection count steady, where alternating
// at a larger share would make each open new connections.
//
// The site's receivers in the other pool count too, down to minSiblingShare. Otherwise the first of many new receivers to
// respond would open connections that are idle as soon as the others have responded.
func (p *pool) getEvenShare(site *siteState, id poolID) int {
	const minSiblingShare = 8
	requests := p.limit.requests * 3 / 4
	poolShare := requests / max(1, min(p.activeReceiverCount, p.activeSiteCount*site.activeReceiverCount[id]))
	siblingShare := requests / max(1, site.activeReceiverCount[responsivePool]+site.activeReceiverCount[unresponsivePool])
	return max(1, min(poolShare, max(siblingShare, minSiblingShare)))
}
