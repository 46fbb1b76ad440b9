package sqlite

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSharedMountsAreKnownByTheirDevice(t *testing.T) {
	const mounts = `30 1 0:50 / / rw,relatime master:1 - overlay overlay rw
31 30 0:42 /me/app /app rw,nosuid - fakeowner /run/host_mark/Users rw,fakeowner
32 30 254:1 /docker/volumes/data /data rw - ext4 /dev/vda1 rw
`
	assert.Equal(t, "fakeowner", sharedKind(mounts, 0, 42))
	assert.Empty(t, sharedKind(mounts, 0, 50))
	assert.Empty(t, sharedKind(mounts, 254, 1))
}
