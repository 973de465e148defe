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
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/store/address"
	"github.com/actorlock/actorlock/manager"
)

// Credentials are what a request has for Redis besides its URLs. All but the last are names of files.
type credentials struct {
	caCert, cert, key, passwordFile string
	defaultPassword                 string
}

func open(r *request) (*manager.Manager, error) {
	option, err := r.clientOption(r.urls)
	if err != nil {
		return nil, exit.Error{Status: exit.Usage, Err: err}
	}
	cfg := manager.Config{
		Prefix:       r.prefix,
		Lease:        defaultLease,
		Turn:         -1,                            // a saved round trip is not worth starting a command on a short lease
		Logger:       slog.New(slog.DiscardHandler), // what matters comes back as an error, and cron mails every line
		ClientOption: option,
	}
	if len(r.urls) > 1 {
		return manager.OpenRedlock(r.urls, cfg)
	}
	return manager.Open(r.urls[0], cfg)
}

// clientOption reads every file now, so that a bad one is not taken for an outage.
func (c credentials) clientOption(urls []string) (func(*rueidis.ClientOption), error) {
	password, badPassword := readPassword(c.passwordFile)
	roots, badRoots := readRoots(c.caCert)
	identity, badIdentity := readIdentity(c.cert, c.key)
	if err := cmp.Or(badPassword, badRoots, badIdentity); err != nil {
		return nil, err
	}
	for _, url := range urls {
		if opt, err := address.Parse(url); err == nil && opt.TLSConfig == nil && (roots != nil || identity != nil) {
			return nil, errors.New("-cacert and -cert are for TLS, so the URL must start with rediss://")
		}
	}
	return func(opt *rueidis.ClientOption) {
		opt.Password = cmp.Or(password, opt.Password, c.defaultPassword)
		for _, config := range []*tls.Config{opt.TLSConfig, opt.Sentinel.TLSConfig} {
			if config != nil {
				config.RootCAs, config.Certificates = roots, identity
			}
		}
	}, nil
}

// readPassword keeps spaces, which a password may have.
func readPassword(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := readText("-password-file", path)
	password, rest, _ := strings.Cut(string(text), "\n")
	switch password = withoutLineEnd(password); {
	case err != nil:
		return "", err
	case strings.TrimSpace(rest) != "":
		return "", fmt.Errorf("-password-file: %q has several lines, and must have the password alone", path)
	case password == "":
		return "", fmt.Errorf("-password-file: %q is empty", path)
	default:
		return password, nil
	}
}

func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText("-cacert", path)
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(text) {
		err = fmt.Errorf("-cacert: %q has no certificate in PEM form", path)
	}
	return roots, err
}

func readIdentity(certPath, keyPath string) ([]tls.Certificate, error) {
	switch {
	case certPath == "" && keyPath == "":
		return nil, nil
	case certPath == "" || keyPath == "":
		return nil, errors.New("-cert and -key go together; if one file has both, name it twice")
	}
	cert, badCert := readText("-cert", certPath)
	key, badKey := readText("-key", keyPath)
	if err := cmp.Or(badCert, badKey); err != nil {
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

// readText drops the byte order marks that editors on Windows write, and that cat
// then leaves in the middle of a bundle.
func readText(flag, path string) ([]byte, error) {
	const limit = 4 << 20 // many times a bundle of all public authorities
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer func() { _ = file.Close() }()
	switch text, err := io.ReadAll(io.LimitReader(file, limit+1)); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", flag, err)
	case len(text) > limit:
		return nil, fmt.Errorf("%s: %q is larger than %d MiB", flag, path, limit>>20)
	case bytes.Contains(text, []byte{0}):
		return nil, fmt.Errorf("%s: %q is binary or UTF-16; save it as UTF-8 text", flag, path)
	default:
		return bytes.ReplaceAll(text, []byte("\ufeff"), nil), nil
	}
}

func withoutLineEnd(text string) string { return strings.TrimRight(text, "\r\n") }
