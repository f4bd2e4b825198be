package cql

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Token returns the place of a partition key on the ring, as Cassandra's
// Murmur3Partitioner gives it. Only the empty key has the least token.
func Token(key []byte) int64 {
	if len(key) == 0 {
		return math.MinInt64
	}
	if token := int64(murmur3(key)); token != math.MinInt64 {
		return token
	}
	return math.MaxInt64
}

// murmur3 returns the first half of the 128-bit x64 MurmurHash3. No library
// will do: Cassandra sign-extends the bytes after the last whole block.
func murmur3(key []byte) uint64 {
	var h1, h2 uint64
	size := uint64(len(key))
	for ; len(key) >= 16; key = key[16:] {
		h1 ^= scrambleLow(binary.LittleEndian.Uint64(key))
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= scrambleHigh(binary.LittleEndian.Uint64(key[8:]))
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range key {
		tail[i/8] ^= uint64(int8(b)) << (i % 8 * 8)
	}
	h1 ^= scrambleLow(tail[0]) ^ size
	h2 ^= scrambleHigh(tail[1]) ^ size
	h1 += h2
	h2 += h1
	return avalanche(h1) + avalanche(h2)
}

const murmurC1, murmurC2 = 0x87c37b91114253d5, 0x4cf5ad432745937f

func scrambleLow(k uint64) uint64  { return bits.RotateLeft64(k*murmurC1, 31) * murmurC2 }
func scrambleHigh(k uint64) uint64 { return bits.RotateLeft64(k*murmurC2, 33) * murmurC1 }

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
