package change_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex/internal/change"
)

func TestTheStoredFormOfABatch(t *testing.T) {
	batch := change.Batch{{Kind: change.Reset}, {Topic: "t(k)", Key: "7"}, {Topic: "t(k)", Key: "\x00\xff"}, {Topic: "T", Kind: change.Flush}}
	const stored = "\x01\x00" + "\x80\x04t(k)\x017" + "\x00\x02\x00\xff" + "\x83\x01T\x00"
	assert.Equal(t, stored, string(batch.Encode()))

	for cut := range len(stored) + 1 {
		decoded, err := change.Decode([]byte(stored[:cut]))
		if whole, ok := map[int]int{0: 0, 2: 1, 10: 2, 14: 3, 18: 4}[cut]; ok {
			require.NoError(t, err)
			assert.ElementsMatch(t, batch[:whole], decoded)
		} else {
			assert.Error(t, err, "cut at %d", cut)
		}
	}
}
