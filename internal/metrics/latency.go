package metrics

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
)

// latency times requests by route.
//
// It is on the path of every read, where HistogramVec's hashing and locking
// would cost more than the cache does. So the few series in use are kept in a
// list that requests scan without a lock.
type latency struct {
	histograms *prometheus.HistogramVec
	series     atomic.Pointer[[]series]
	epoch      time.Time
}

type labels struct {
	code          int
	method, route string
}

type series struct {
	labels
	prometheus.Observer
}

func newLatency() *latency {
	l := &latency{
		epoch: time.Now(),
		histograms: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "http_request_duration_seconds",
			Help:    "Time to answer an HTTP request.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5},
		}, []string{"code", "method", "route"}),
	}
	l.series.Store(new([]series))
	return l
}

func (l *latency) measure(c *gin.Context) {
	start := time.Since(l.epoch) // reads one clock, where time.Now reads two
	c.Next()
	l.observer(labelsOf(c)).Observe((time.Since(l.epoch) - start).Seconds())
}

// labelsOf uses only values from the routing table, so callers can't create
// series without end by inventing paths or methods.
func labelsOf(c *gin.Context) labels {
	if c.FullPath() == "" {
		return labels{c.Writer.Status(), "other", "unmatched"}
	}
	return labels{c.Writer.Status(), c.Request.Method, c.FullPath()}
}

func (l *latency) observer(want labels) prometheus.Observer {
	known := l.series.Load()
	for i := range *known {
		if s := &(*known)[i]; s.labels == want {
			return s.Observer
		}
	}
	observer := l.histograms.WithLabelValues(strconv.Itoa(want.code), want.method, want.route)
	// Losing this race loses no observation, and the next such request tries again.
	l.series.CompareAndSwap(known, new(append(slices.Clip(*known), series{want, observer})))
	return observer
}
