package witness

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics counts requests, and reads all else off the witness's status.
type metrics struct {
	witness  *Witness
	requests *prometheus.CounterVec
	handler  http.Handler
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rlog_witness_"+name, help, labels, nil)
}

var (
	sizeGauge     = gauge("log_size", "Entries in the newest checkpoint cosigned.", "origin")
	cosignedGauge = gauge("log_cosigned_timestamp_seconds", "When a checkpoint was last accepted, or 0.", "origin")
	alarmGauge    = gauge("alarm", "1 while the log has an alarm of the kind.", "origin", "kind")
	answeredGauge = gauge("peer_answered_timestamp_seconds", "When the peer last answered, or 0.", "peer", "key_id")
	problemGauge  = gauge("peer_problem", "1 while gossip with the peer fails.", "peer", "key_id")
)

func newMetrics(w *Witness) *metrics {
	m := &metrics{witness: w}
	m.requests = prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "rlog_witness_requests_total", Help: "Requests answered."},
		[]string{"route", "code"},
	)
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.requests, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	return m
}

func (m *metrics) count(route string, status int) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// Describe implements prometheus.Collector.
func (*metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{sizeGauge, cosignedGauge, alarmGauge, answeredGauge, problemGauge} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	seconds := func(t time.Time) float64 { return float64(max(0, t.Unix())) }
	flag := map[bool]float64{true: 1}
	status := m.witness.Status()
	for _, log := range status.Logs {
		set(sizeGauge, float64(log.Size), log.Origin)
		set(cosignedGauge, seconds(log.Cosigned), log.Origin)
		for _, kind := range []AlarmKind{Fork, Unresolved} {
			set(alarmGauge, flag[log.Alarm == kind], log.Origin, string(kind))
		}
	}
	for _, peer := range status.Peers {
		set(answeredGauge, seconds(peer.Answered), peer.Name, peer.KeyID)
		set(problemGauge, flag[peer.Problem != ""], peer.Name, peer.KeyID)
	}
}
