package trust_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestAPeerThatNamesNoHostOrItsLoopbackMeansItsOwn(t *testing.T) {
	for _, announced := range []string{"", "?", "0.0.0.0", "::", "127.0.0.1", "127.1.2.3", "::1", "::ffff:127.0.0.1", "localhost", "LocalHost."} {
		assert.Equal(t, "redis.test", trust.Host(announced, "redis.test"), announced)
	}
}

func TestAnyOtherAnnouncedHostIsTakenAsItIs(t *testing.T) {
	assert.Equal(t, "192.0.2.1", trust.Host("192.0.2.1", "redis.test"))
	assert.Equal(t, "node.test", trust.Host("node.test", "127.0.0.1"))
	assert.Equal(t, "127.0.0.2", trust.Host("127.0.0.2", "localhost"), "its loopback is ours")
}
