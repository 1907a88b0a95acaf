// Package connect turns the values of --redis and --lock into clients. It contacts no server, so the
// service can start while one is down. Its errors quote no part of a value, since a mistyped URL can
// have its password anywhere.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var errEscaping = errors.New("not a valid URL: write / ? # % and spaces in a password as %2F %3F %23 %25 %20")

// An address is a URL that may name several hosts, which net/url does not allow for.
type address struct {
	scheme         string
	user, password string
	hosts          []string // host:port, at least one
	path           string   // without its outer slashes
	options        url.Values
}

func parseAddress(text, defaultPort string) (address, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	if !found {
		return address{}, errors.New("not a URL: it must begin with a scheme, such as redis://")
	}
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	u, err := url.Parse("//" + rest[:start] + "hosts" + rest[end:])
	if err != nil || strings.Contains(rest, "#") || strings.Contains(u.Path, "@") {
		return address{}, errEscaping
	}
	a := address{scheme: strings.ToLower(scheme), user: u.User.Username(), path: strings.Trim(u.Path, "/")}
	a.password, _ = u.User.Password()
	// A plus sign in a password or a file name is a plus sign, not a form's space.
	if a.options, err = url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")); err != nil {
		return address{}, errEscaping
	}
	for i, host := range strings.Split(rest[start:end], ",") {
		hostPort, ok := withPort(strings.TrimSpace(host), defaultPort)
		if !ok {
			return address{}, fmt.Errorf("host %d must be host, host:port or [IPv6]:port, with a port from 1 to 65535", i+1)
		}
		a.hosts = append(a.hosts, hostPort)
	}
	return a, nil
}

func withPort(host, defaultPort string) (string, bool) {
	u, err := url.Parse("http://" + host) // for its strict rules on colons and brackets
	if err != nil || u.Hostname() == "" {
		return "", false
	}
	port := cmp.Or(u.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port), err == nil && number > 0
}

// allowOptions refuses every option but the given ones, so that a typo does not pass in silence.
func (a address) allowOptions(names ...string) error {
	for name, values := range a.options {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown option: %s:// takes %s", a.scheme, cmp.Or(strings.Join(names, ", "), "none"))
		}
		if len(values) > 1 {
			return fmt.Errorf("option %s is given twice", name)
		}
	}
	return nil
}
