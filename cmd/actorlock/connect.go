package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/store/address"
	"github.com/actorlock/actorlock/manager"
)

// credentials are what a request has for Redis besides its URLs. A field is empty if it was not given.
type credentials struct {
	caCertFile      string // from -cacert
	certFile        string // from -cert
	keyFile         string // from -key
	passwordFile    string // from -password-file; it overrides a URL's password
	defaultPassword string // from $REDISCLI_AUTH; a URL's password overrides it
}

// open returns a manager for the request's server, or for a Redlock if it names several.
func open(r *request) (*manager.Manager, error) {
	option, err := r.clientOption(r.urls)
	if err != nil {
		return nil, exit.Error{Status: exit.Usage, Err: err}
	}
	cfg := manager.Config{
		Prefix: r.prefix,
		Lease:  defaultLease,
		// There are no turns: a saved round trip is not worth starting a command on a short lease.
		Turn: -1,
		// What matters comes back as an error, and cron mails every line that is logged.
		Logger:       slog.New(slog.DiscardHandler),
		ClientOption: option,
	}
	if len(r.urls) > 1 {
		return manager.OpenRedlock(r.urls, cfg)
	}
	return manager.Open(r.urls[0], cfg)
}

// clientOption returns a function that puts the credentials into a client's options. It reads
// every file now, so that a bad one is not taken for an outage.
func (c credentials) clientOption(urls []string) (func(*rueidis.ClientOption), error) {
	password, passwordErr := readPassword(c.passwordFile)
	roots, rootsErr := readRoots(c.caCertFile)
	identity, identityErr := readIdentity(c.certFile, c.keyFile)
	if err := cmp.Or(passwordErr, rootsErr, identityErr); err != nil {
		return nil, err
	}
	needsTLS := roots != nil || identity != nil
	if needsTLS && slices.ContainsFunc(urls, lacksTLS) {
		return nil, errors.New("-cacert and -cert are for TLS, so the URL must start with rediss://")
	}
	return func(opt *rueidis.ClientOption) {
		opt.Password = cmp.Or(password, opt.Password, c.defaultPassword)
		for _, config := range []*tls.Config{opt.TLSConfig, opt.Sentinel.TLSConfig} {
			if config != nil {
				config.RootCAs = roots
				config.Certificates = identity
			}
		}
	}, nil
}

// lacksTLS reports whether the URL is for a plain connection. A bad URL is left for the manager to report.
func lacksTLS(url string) bool {
	opt, err := address.Parse(url)
	return err == nil && opt.TLSConfig == nil
}

// readPassword returns the file's one line, or "" if no file is named. It keeps spaces, which a password may have.
func readPassword(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := readText("-password-file", path)
	if err != nil {
		return "", err
	}
	firstLine, rest, _ := strings.Cut(string(text), "\n")
	password := withoutLineEnd(firstLine)
	switch {
	case strings.TrimSpace(rest) != "":
		return "", fmt.Errorf("-password-file: %q has several lines, and must have the password alone", path)
	case password == "":
		return "", fmt.Errorf("-password-file: %q is empty", path)
	}
	return password, nil
}

// readRoots returns the authorities to trust. If no file is named it returns nil, which means the system's.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText("-cacert", path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if found := roots.AppendCertsFromPEM(text); !found {
		return nil, fmt.Errorf("-cacert: %q has no certificate in PEM form", path)
	}
	return roots, nil
}

// readIdentity returns the client's certificate with its key, or nil if no file is named.
func readIdentity(certPath, keyPath string) ([]tls.Certificate, error) {
	switch {
	case certPath == "" && keyPath == "":
		return nil, nil
	case certPath == "" || keyPath == "":
		return nil, errors.New("-cert and -key go together; if one file has both, name it twice")
	}
	cert, certErr := readText("-cert", certPath)
	key, keyErr := readText("-key", keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	identity, err := tls.X509KeyPair(cert, key)
	switch {
	case err == nil:
		return []tls.Certificate{identity}, nil
	case bytes.Contains(key, []byte("ENCRYPTED")):
		return nil, fmt.Errorf("-key: %q has a passphrase; remove that with openssl pkey", keyPath)
	}
	return nil, fmt.Errorf("-cert %q and -key %q: %w", certPath, keyPath, err)
}

// readText reads the text file that a flag names. It drops the byte order marks that editors on
// Windows write, and that cat then leaves in the middle of a bundle.
func readText(flag, path string) ([]byte, error) {
	const limit = 4 << 20 // many times a bundle of all public authorities
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", flag, err)
	case len(text) > limit:
		return nil, fmt.Errorf("%s: %q is larger than %d MiB", flag, path, limit>>20)
	case bytes.Contains(text, []byte{0}):
		return nil, fmt.Errorf("%s: %q is binary or UTF-16; save it as UTF-8 text", flag, path)
	}
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), nil
}

func withoutLineEnd(text string) string { return strings.TrimRight(text, "\r\n") }
