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
	var crc uint16 // CRC-16/XMODEM
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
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
