// Package pool finds the machines that work for this one, holds leases with them, and divides their slots among its jobs.
//
// A Pool lasts as long as the agent, and its leases outlive jobs. Each job sees it through a PeerSet.
package pool

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"zing/agent/blobs"
	"zing/agent/circle"
	"zing/agent/donate"
	"zing/agent/favours"
	"zing/agent/network"
	"zing/agent/store"
	"zing/gridlet/schedule"
)

// settleWait bounds the wait for a newly started agent's first connections.
const settleWait = 300 * time.Millisecond

// Config is what a pool needs of the rest of the agent.
type Config struct {
	DB         *store.DB
	Membership *circle.Membership
	Node       *network.Node
	Blobs      *blobs.Store
	Favours    *favours.Ledger
	// Donor runs gridlets on this machine, through a lease like any other.
	Donor *donate.Donor
	Log   *slog.Logger
}

// Pool is the machines that work for one agent.
type Pool struct {
	config    Config
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	leases    leaseTable
	searches  searches
	allocator slotAllocator
	history   *history
	warm      warmDonors
	// sawView is set once a donor has taken a view.
	sawView atomic.Bool
}

// New returns a pool that holds no lease yet.
func New(config Config) *Pool {
	p := &Pool{config: config, history: newHistory(config.DB), allocator: slotAllocator{home: config.Membership.Self().String()}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Close ends every lease. The peer sets must have been closed.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
}

// Alone reports whether no peer of these circles is online.
func (p *Pool) Alone(ctx context.Context, circles []circle.Info) bool {
	p.settle(ctx)
	for _, c := range circles {
		if len(p.config.Node.Connected(c.ID)) > 0 {
			return false
		}
	}
	return true
}

func (p *Pool) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	p.config.Node.Settled(ctx)
}

// Jobs counts those that share its slots now.
func (p *Pool) Jobs() int { return int(p.allocator.count.Load()) }

// Reserve takes a place in the division of slots for a job that is about to be planned, so that
// less urgent ones don't get the free slots first. The caller releases it.
func (p *Pool) Reserve(job string, urgency schedule.Urgency) *Allocation {
	return p.allocator.join(job, urgency, true)
}
