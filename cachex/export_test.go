package cachex

// Logged reports whether the key's last change has its position in the log.
func (c *Cache[K, V]) Logged(key K) bool {
	return c.topic.Now().Covers(c.topic.LastChange(c.refer(key).hash))
}
