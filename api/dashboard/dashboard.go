// Package dashboard serves a live view of one instance's read sequence.
//
// The page is static and holds no data, so it needs no authentication. It reads
// GET /cache and GET /person/{id} like any other client, with a token if asked.
package dashboard

import (
	"embed"
	"net/http"

	"github.com/gin-gonic/gin"
)

//go:embed index.html assets
var files embed.FS

// policy confines the page to its own origin. Trusted Types make the browser
// refuse to parse any string as markup, so a person's name can only be text.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Register serves the page at / and its assets under /dashboard/.
func Register(routes gin.IRoutes) {
	routes.GET("/", func(c *gin.Context) { serve(c, "index.html") })
	routes.GET("/dashboard/:file", func(c *gin.Context) { serve(c, "assets/"+c.Param("file")) })
}

func serve(c *gin.Context, name string) {
	c.Header("Content-Security-Policy", policy)
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Cache-Control", "no-cache") // or an upgrade would mix old scripts with a new page
	http.ServeFileFS(c.Writer, c.Request, files, name)
}
