package health

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rlog/storage"
)

// Metrics counts requests and receipts, and reads all else off the log's status. Its labels are
// route patterns and witnesses' names: nothing that a caller sends, and no member's name.
type Metrics struct {
	view      func() View
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	receipts  *prometheus.CounterVec
}

var (
	entriesGauge   = gauge("entries", "Entries that are durable.")
	witnessedGauge = gauge("witnessed_entries", "Entries under the newest head.")
	freshGauge     = gauge("head_fresh_timestamp_seconds", "As of when the newest head is fresh, or 0.")
	writableGauge  = gauge("writable", "1 once the start-up guard has let writes in.")
	quorumGauge    = gauge("quorum", "1 while a quorum of witnesses is cosigning.")
	forkedGauge    = gauge("forked", "1 once a witness has shown evidence that the log signed two histories.")
	problemGauge   = gauge("witness_problem", "1 while the witness does not cosign.", "witness", "key_id")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rlog_"+name, help, labels, nil)
}

// NewMetrics returns the metrics of the log that view shows.
func NewMetrics(view func() View) *Metrics {
	return &Metrics{
		view: view,
		requests: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "rlog_requests_total", Help: "Requests answered."},
			[]string{"route", "code"},
		),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rlog_request_seconds", Help: "Time to answer.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}, []string{"route"}),
		receipts: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "rlog_receipts_total", Help: "Receipts and leaves sent."},
			[]string{"outcome"},
		),
	}
}

// Handler serves the metrics to Prometheus.
func (m *Metrics) Handler() http.Handler {
	all := prometheus.NewRegistry()
	all.MustRegister(m, m.requests, m.durations, m.receipts)
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(all, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// CountRequest counts an answer.
func (m *Metrics) CountRequest(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}

// CountAdmitted counts what became of the receipts of one request.
func (m *Metrics) CountAdmitted(placed []storage.Placed, sent int) {
	repeated := 0
	for _, p := range placed {
		if p.Repeated {
			repeated++
		}
	}
	m.receipts.WithLabelValues("added").Add(float64(len(placed) - repeated))
	m.receipts.WithLabelValues("repeated").Add(float64(repeated))
	m.receipts.WithLabelValues("refused").Add(float64(sent - len(placed)))
}

// Describe implements prometheus.Collector.
func (*Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		entriesGauge, witnessedGauge, freshGauge, writableGauge, quorumGauge, forkedGauge, problemGauge,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	flag := map[bool]float64{true: 1}
	view := m.view()
	status := view.Status()
	set(entriesGauge, float64(status.Entries))
	set(witnessedGauge, float64(status.Witnessed))
	set(freshGauge, float64(max(0, status.FreshAsOf.Unix())))
	set(writableGauge, flag[view.Writable])
	set(quorumGauge, flag[view.hasQuorum(status.FreshAsOf)])
	set(forkedGauge, flag[status.Forked])
	for _, witness := range view.Witnesses().Witnesses {
		nameAndKeyID := strings.SplitN(string(witness.VKey), "+", 3)[:2]
		set(problemGauge, flag[witness.Problem != ""], nameAndKeyID...)
	}
}
