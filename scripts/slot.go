package scripts

import (
	"strconv"
	"strings"
	"sync"
)

// slots is how many slots a Cluster has.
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

// hashTag returns the part of key that decides its slot, and false if the whole key does.
func hashTag(key string) (string, bool) {
	_, rest, _ := strings.Cut(key, "{")
	tag, _, closed := strings.Cut(rest, "}")
	return tag, closed && tag != ""
}

// tagOf returns the smallest positive number whose digits hash to slot.
func tagOf(slot int) int { return int(tags()[slot]) }

// tags has tagOf's answer for each slot. It is built on first use, since few keys need it.
var tags = sync.OnceValue(func() *[slots]int32 {
	var table [slots]int32
	missing := slots
	for n := 1; missing > 0; n++ {
		if slot := Slot(strconv.Itoa(n)); table[slot] == 0 {
			table[slot] = int32(n)
			missing--
		}
	}
	return &table
})
