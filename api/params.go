package api

import (
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/personsvc/personsvc/model"
)

const (
	maxIDs       = 1000
	defaultLimit = 100
	maxLimit     = 1000
)

func pathID(c *gin.Context) (int64, error) { return parseNumber("id", c.Param("id"), 1, math.MaxInt64) }

func parseNumber(field, text string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number < least || number > most {
		return 0, model.Invalidf(field, "takes whole numbers from %d to %d, not %.40q", least, most, text)
	}
	return number, nil
}

// parseQuery refuses what it doesn't know: "?id=7" would otherwise list everybody.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, model.Invalidf("query", "can't be read: %v", err)
	}
	for name, values := range query {
		switch {
		case name == "ids":
		case name != "after" && name != "limit":
			return nil, unknown(name, "parameter; use ids, or after and limit")
		case query.Has("ids"):
			return nil, model.Invalidf(name, "can't be combined with ids")
		case len(values) > 1:
			return nil, model.Invalidf(name, "is given more than once")
		}
	}
	return query, nil
}

func unknown(name, what string) error {
	return &model.Error{Code: model.Invalid, Field: name, Message: strconv.Quote(name) + " is not a known " + what}
}

// parseIDs reads "ids=1,2,3", and "ids=1&ids=2" as well.
func parseIDs(lists []string) ([]int64, error) {
	list := strings.Join(lists, ",")
	ids := make([]int64, 0, min(strings.Count(list, ",")+1, maxIDs))
	for text := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if len(ids) == maxIDs {
			return nil, model.Invalidf("ids", "takes at most %d ids", maxIDs)
		}
		id, err := parseNumber("ids", text, 1, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func parsePage(query url.Values) (after, limit int64, err error) {
	limit = defaultLimit
	if text := query.Get("after"); text != "" {
		after, err = parseNumber("after", text, 0, math.MaxInt64)
	}
	if text := query.Get("limit"); text != "" && err == nil {
		limit, err = parseNumber("limit", text, 1, maxLimit)
	}
	return after, limit, err
}
