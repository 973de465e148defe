package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// newIdentity returns a self-signed certificate for the loopback address, and its key.
func newIdentity(t *testing.T, name string) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func asNotepadSaves(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestAServerThatDemandsACertificate(t *testing.T) {
	s := newSite(t)
	serverCert, serverKey := newIdentity(t, "server")
	cert, key := newIdentity(t, "client")
	otherCert, otherKey := newIdentity(t, "other")
	_, port, err := net.SplitHostPort(s.server.Addr())
	require.NoError(t, err)
	require.NoError(t, s.service.Close(t.Context()))
	s.server.Kill() // its port stays reserved
	redistest.NewServer(t, "--tls-port", port, "--tls-auth-clients", "yes",
		"--tls-cert-file", s.file(serverCert), "--tls-key-file", s.file(serverKey), "--tls-ca-cert-file", s.file(cert))
	s.url = "rediss://" + s.server.Addr()

	ca, both := s.file(serverCert), s.file(key+cert)
	s.expect(0, "run", "-cacert", ca, "-cert", s.file(cert), "-key", s.file(key), "a", "--", "go", "version")
	s.expect(0, "show", "a", "--cacert", ca, "--cert", both, "--key", both)
	s.expect(0, "list", "-cacert", s.file(asNotepadSaves(otherCert)+asNotepadSaves(serverCert)),
		"-cert", s.file(asNotepadSaves(cert)), "-key", s.file(asNotepadSaves(key)))

	s.expect(exit.Unavailable, "show", "a", "-cacert", ca)
	s.expect(exit.Unavailable, "show", "a", "-cacert", ca, "-cert", s.file(otherCert), "-key", s.file(otherKey))
	_, stderr := s.expect(exit.Unavailable, "show", "a", "-cert", both, "-key", both)
	assert.Contains(t, stderr, "unknown authority")
}

func TestPasswords(t *testing.T) {
	const password = " s3cret/?#@%41é "
	s := newSite(t)
	server := redistest.NewServer(t, "--requirepass", password)
	require.NoError(t, server.Do("ACL", "SETUSER", "cron", "on", ">other", "~*", "&*", "+@all").Error())
	s.url = server.URL()
	s.expect(exit.Unavailable, "show", "a")

	s.env = []string{"REDISCLI_AUTH=" + password + "\r"}
	s.expect(0, "show", "a")
	s.expect(0, "show", "a", "-redis", "redis://cron:other@"+server.Addr())

	s.env = []string{"REDISCLI_AUTH=wrong-s3cret"}
	stdout, stderr := s.expect(exit.Unavailable, "show", "a")
	assert.Contains(t, stderr, "WRONGPASS")
	assert.NotContains(t, stdout+stderr, "s3cret")
	for _, saved := range []string{password, password + "\n", password + "\n \n", asNotepadSaves(password + "\n")} {
		s.expect(0, "show", "a", "-password-file", s.file(saved))
	}
	s.expect(0, "show", "a", "-redis", "redis://cron@"+server.Addr(), "-password-file", s.file("other"))
	s.expect(0, "show", "a", "-redis", "redis://cron:stale@"+server.Addr(), "-password-file", s.file("other"))
}

func TestBadFilesAreNamed(t *testing.T) {
	s := newSite(t)
	certText, keyText := newIdentity(t, "client")
	_, otherKey := newIdentity(t, "other")
	cert, key, missing := s.file(certText), s.file(keyText), s.file("")+"-missing"
	for want, flags := range map[string][]string{
		"-password-file: open": {"-password-file", missing},
		"-password-file: read": {"-password-file", t.TempDir()},
		"name a file":          {"-password-file", ""},
		"is empty":             {"-password-file", s.file("\r\n")},
		"several lines":        {"-password-file", s.file("user\ns3cret\n")},
		"UTF-16":               {"-password-file", s.file("\xff\xfes\x003\x00")},
		"larger than":          {"-password-file", s.file(strings.Repeat("s3cret", 1<<20))},
		"-cacert: open":        {"-cacert", missing},
		"no certificate":       {"-cacert", key},
		"-cert and -key go":    {"-cert", cert},
		"name it twice":        {"-key", key},
		"-key: open":           {"-cert", cert, "-key", missing},
		"does not match":       {"-cert", cert, "-key", s.file(otherKey)},
		"switched":             {"-cert", key, "-key", cert},
		"passphrase":           {"-cert", cert, "-key", s.file("-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n")},
		"start with rediss://": {"-cacert", cert},
		"is none of":           {"redis://:s3cret@" + s.server.Addr()},
	} {
		_, stderr := s.expect(exit.Usage, append(flags, "list")...)
		assert.Contains(t, stderr, want)
		assert.NotContains(t, stderr, "s3cret", want)
	}
}

func TestThePrefixMayComeFromTheEnvironment(t *testing.T) {
	s := newSite(t)
	s.hold(s.open("app:"), "a")
	for _, prefix := range []string{"app:", "app:\r"} {
		s.env = []string{"ACTORLOCK_PREFIX=" + prefix}
		s.expect(exit.NotAcquired, "run", "-wait=0", "a", "--", "go", "version")
	}
	stdout, _ := s.expect(0, "show", "-prefix=", "a")
	assert.Regexp(t, `Mode: +free`, stdout)
}
