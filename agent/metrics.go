package agent

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"zing/agent/api"
)

// serveMetrics answers Prometheus until the agent closes. Whoever reaches the address can read
// them, so they hold counts only: no command, file or name.
func (a *agent) serveMetrics(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("--metrics takes an address such as 127.0.0.1:9464, not %q", address)
	}
	if host == "" {
		host = "127.0.0.1" // Other machines get in only if the owner spells that out.
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("can't serve metrics; name another address: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(a.collectMetrics), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	const patience = 10 * time.Second
	server := &http.Server{Handler: mux, ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 16 << 10}
	go server.Serve(listener) //nolint:errcheck // It returns only when it is closed.
	a.onClose(server.Close)
	a.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return nil
}

func (a *agent) collectMetrics(metrics chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("zing_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value int) { emit(prometheus.GaugeValue, name, help, float64(value), nil) }

	status := a.status()
	gauge("peers", "Members of this machine's circles.", status.Peers)
	gauge("peers_online", "Members that are online.", status.PeersOnline)
	gauge("slots", "Slots of this machine.", status.Donating.Slots)
	gauge("guest_gridlets", "Gridlets that run here for others.", status.Donating.Guests)
	emit(prometheus.GaugeValue, "donating", "What this machine does for others.", 1, prometheus.Labels{"state": status.Donating.State})

	states, running, atRisk := map[api.State]int{}, 0, 0
	for _, job := range a.jobs.List() {
		if states[job.State]++; job.State != api.Running {
			continue
		}
		for _, peer := range job.Peers {
			running += peer.Running
		}
		if job.AtRisk {
			atRisk++
		}
	}
	for _, state := range []api.State{api.Running, api.Paused, api.Done, api.Failed, api.Cancelled} {
		emit(prometheus.GaugeValue, "jobs", "Jobs under way, and those that ended lately.", float64(states[state]), prometheus.Labels{"state": string(state)})
	}
	gauge("own_gridlets", "Gridlets of this machine's jobs that run anywhere.", running)
	gauge("jobs_at_risk", "Running jobs that have been on course to miss their deadline.", atRisk)

	var given, received float64
	for _, favour := range a.favours.List() {
		given, received = given+favour.Given, received+favour.Received
	}
	emit(prometheus.CounterValue, "given_core_seconds_total", "Work done for others.", given, nil)
	// Credit for a wrong result is taken back, so this can fall.
	emit(prometheus.GaugeValue, "received_core_seconds", "Work accepted from others.", received, nil)
}
