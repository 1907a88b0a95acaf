// Package peer is what every rival of personsvc shares: the gin routes and the table.
package peer

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
)

// Store is a way to read and write people.
type Store interface {
	// Get returns the person as JSON, or ErrNotFound.
	Get(ctx context.Context, id int64) ([]byte, error)
	Put(ctx context.Context, p Person) error
}

// Settings are what every cache is given.
type Settings struct {
	Table        *Table
	Redis        string // host:port
	KeyPrefix    string
	TTL, NullTTL time.Duration
}

// Key is the Redis key of a person.
func (s Settings) Key(id int64) string {
	return s.KeyPrefix + "Person:" + strconv.FormatInt(id, 10)
}

// Routes serves a store with no middleware. The store gets the gin context, which is
// never cancelled; that spares the drivers the work of watching it.
func Routes(store Store) *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/readyz", func(c *gin.Context) { c.Status(http.StatusOK) })

	router.GET("/person/:id", func(c *gin.Context) {
		id, err := strconv.ParseInt(c.Param("id"), 10, 64)
		if err != nil {
			c.String(http.StatusBadRequest, "%v", err)
			return
		}
		switch body, err := store.Get(c, id); {
		case errors.Is(err, ErrNotFound):
			c.Status(http.StatusNotFound)
		case err != nil:
			c.String(http.StatusInternalServerError, "%v", err)
		default:
			c.Data(http.StatusOK, "application/json", body)
		}
	})

	router.PUT("/person/:id", func(c *gin.Context) {
		var p Person
		id, err := strconv.ParseInt(c.Param("id"), 10, 64)
		if err := errors.Join(err, c.ShouldBindJSON(&p)); err != nil {
			c.String(http.StatusBadRequest, "%v", err)
			return
		}
		p.ID = id
		if err := store.Put(c, p); err != nil {
			c.String(http.StatusInternalServerError, "%v", err)
			return
		}
		c.JSON(http.StatusOK, p)
	})
	return router
}

// Constant answers every read with the same bytes: the most that gin can do.
type Constant []byte

// Get implements Store.
func (c Constant) Get(context.Context, int64) ([]byte, error) { return c, nil }

// Put implements Store.
func (Constant) Put(context.Context, Person) error { return errors.ErrUnsupported }
