package scripts

import (
	"strconv"
	"strings"
	"sync"
)

const slots = 16384

// Slot returns the Cluster slot of a key or a sharded channel.
func Slot(key string) int {
	if tag, ok := hashTag(key); ok {
		key = tag
	}
	var crc uint16 // CRC-16/XMODEM, a byte at a time: its polynomial has bits 12, 5 and 0
	for i := range len(key) {
		x := crc>>8 ^ uint16(key[i])
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc % slots)
}

func hashTag(key string) (string, bool) {
	_, rest, _ := strings.Cut(key, "{")
	tag, _, closed := strings.Cut(rest, "}")
	return tag, closed && tag != ""
}

// tagOf returns the smallest positive number whose digits hash to slot.
func tagOf(slot int) int { return int(tags()[slot]) }

var tags = sync.OnceValue(func() *[slots]int32 {
	var table [slots]int32
	for n, missing := 1, slots; missing > 0; n++ {
		if slot := Slot(strconv.Itoa(n)); table[slot] == 0 {
			table[slot] = int32(n)
			missing--
		}
	}
	return &table
})
