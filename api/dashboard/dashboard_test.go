package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"

	"github.com/personsvc/personsvc/api/dashboard"
)

func TestFilesAreServedUnderAStrictPolicy(t *testing.T) {
	gin.SetMode(gin.TestMode)
	router := gin.New()
	dashboard.Register(router)

	for path, contentType := range map[string]string{
		"/":                    "text/html",
		"/dashboard/main.js":   "javascript",
		"/dashboard/style.css": "text/css",
		"/dashboard/icon.svg":  "image/svg+xml",
	} {
		t.Run(path, func(t *testing.T) {
			response := httptest.NewRecorder()
			router.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))

			assert.Equal(t, http.StatusOK, response.Code)
			assert.Contains(t, response.Header().Get("Content-Type"), contentType)
			policy := response.Header().Get("Content-Security-Policy")
			assert.Contains(t, policy, "default-src 'none'")
			assert.NotContains(t, policy, "unsafe")
		})
	}
}
