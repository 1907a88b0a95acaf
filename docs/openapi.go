// Package docs holds the manual, and embeds the OpenAPI file that "make docs" generates.
package docs

import _ "embed"

// OpenAPI describes the HTTP API, in OpenAPI 2.0.
//
//go:embed swagger.json
var OpenAPI []byte
