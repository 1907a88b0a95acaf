package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"

	"github.com/personsvc/personsvc/internal/metrics"
)

const duration = "personsvc_http_request_duration_seconds"

// router answers without allocating, and is timed unless m is nil.
func router(m *metrics.Metrics) *gin.Engine {
	gin.SetMode(gin.TestMode)
	r := gin.New()
	if m != nil {
		r.Use(m.Middleware())
	}
	r.GET("/person/:id", func(c *gin.Context) {
		if c.Param("id") == "0" {
			c.Status(http.StatusBadRequest)
		}
	})
	r.PUT("/person/:id", func(*gin.Context) {})
	return r
}

func request(t *testing.T, r *gin.Engine, method, path string) {
	r.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, path, nil))
}

func TestRequestsAreCountedUnderBoundedLabels(t *testing.T) {
	m := busy()
	r := router(m)

	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			request(t, r, http.MethodGet, fmt.Sprint("/person/", i))
			request(t, r, http.MethodPut, fmt.Sprint("/person/", i))
			request(t, r, http.MethodGet, fmt.Sprint("/invented/", i))
			request(t, r, fmt.Sprint("INVENTED", i), "/person/1")
		})
	}
	callers.Wait()

	assert.ElementsMatch(t, []string{
		`{code="200",method="GET",route="/person/:id"} 49`,
		`{code="400",method="GET",route="/person/:id"} 1`,
		`{code="200",method="PUT",route="/person/:id"} 50`,
		`{code="404",method="other",route="unmatched"} 100`,
	}, samples(t, m, duration+"_count"))
}

func TestLatencyIsTheTimeInTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := busy()
		r := router(m)
		r.GET("/slow", func(*gin.Context) { time.Sleep(250 * time.Millisecond) })

		request(t, r, http.MethodGet, "/slow")
		request(t, r, http.MethodGet, "/slow")

		assert.Equal(t, []string{`{code="200",method="GET",route="/slow"} 0.5`}, samples(t, m, duration+"_sum"))
	})
}

func TestMiddlewareDoesNotAllocate(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(1000, repeatable(t, router(busy()))))
}

func BenchmarkMiddleware(b *testing.B) {
	for name, m := range map[string]*metrics.Metrics{"without": nil, "with": busy()} {
		b.Run(name, func(b *testing.B) {
			serve := repeatable(b, router(m))
			b.ReportAllocs()
			for b.Loop() {
				serve()
			}
		})
	}
}

// repeatable returns a function that serves the same request at each call. It keeps its
// own context, since under the race detector gin's pool drops some and allocates others.
func repeatable(tb testing.TB, r *gin.Engine) func() {
	c := gin.CreateTestContextOnly(httptest.NewRecorder(), r)
	c.Request = httptest.NewRequestWithContext(tb.Context(), http.MethodGet, "/person/1", nil)
	return func() { r.HandleContext(c) }
}
