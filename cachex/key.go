package cachex

import (
	"reflect"
	"strconv"
)

// Key is the types that identify a row.
type Key interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~string
}

// Exact is the [Config.Canonical] of a column that compares its bytes exactly.
func Exact[K Key](key K) K { return key }

func isString[K Key]() bool { return reflect.TypeFor[K]().Kind() == reflect.String }

// appendKey writes a key as the log, Redis and the filter know it.
func appendKey[K Key](text []byte, key K) []byte {
	switch value := reflect.ValueOf(key); {
	case value.CanInt():
		return strconv.AppendInt(text, value.Int(), 10)
	case value.CanUint():
		return strconv.AppendUint(text, value.Uint(), 10)
	default:
		return append(text, value.String()...)
	}
}

func (c *Cache[K, V]) canonical(key K) K {
	if c.config.Canonical == nil {
		return key
	}
	return c.config.Canonical(key)
}

// keyText returns the text of a key's canonical form.
func (c *Cache[K, V]) keyText(key K) string {
	var buffer [32]byte
	return string(appendKey(buffer[:0], c.canonical(key)))
}

// loggedKeyText is keyText for a key as it was logged.
func (c *Cache[K, V]) loggedKeyText(logged string) string {
	if c.config.Canonical == nil {
		return logged
	}
	var key K
	switch value := reflect.ValueOf(&key).Elem(); {
	case value.CanInt():
		number, _ := strconv.ParseInt(logged, 10, 64)
		value.SetInt(number)
	case value.CanUint():
		number, _ := strconv.ParseUint(logged, 10, 64)
		value.SetUint(number)
	default:
		value.SetString(logged)
	}
	return c.keyText(key)
}

// A ref is a canonical key with the forms of it that a miss needs.
type ref[K Key] struct {
	key  K
	name string // its Redis key
	hash uint64 // its identity in the log's history
}

func (c *Cache[K, V]) refer(key K) ref[K] {
	var buffer [64]byte
	name := string(appendKey(append(buffer[:0], c.prefix...), key))
	return ref[K]{key: key, name: name, hash: c.topic.Hash(name[len(c.prefix):])}
}

func (c *Cache[K, V]) textOf(r ref[K]) string { return r.name[len(c.prefix):] }
