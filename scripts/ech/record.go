// Records sessions of Go's TLS with Encrypted Client Hello, for tests/binary/https/ech.rs. It needs Go 1.24 or later.
//
//	go run scripts/ech/record.go tests/cases/ech
//
// Both ends run in this process, over a socket pair. NAME.txt gets a line for each write, with its sender and its bytes
// in hex, and NAME.keys gets the client's key log. Go logs no ECH_SECRET, so that is worked out from the server's key.
package main

import (
	"bufio"
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	publicName = "public.test"
	hiddenName = "hidden.test"
	// The ids of HKDF-SHA256 and AES-128-GCM.
	hpkeSuite = "\x00\x01\x00\x01"
	configID  = "\x07"
	// The id of DHKEM with X25519, and the length of its keys.
	x25519ID  = "\x00\x20"
	x25519Len = 32
	// A hello's random follows the headers of its record and its message, and the version.
	randomAt = 11
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// withLength puts two bytes of length before data.
func withLength(data string) string {
	return string([]byte{byte(len(data) >> 8), byte(len(data))}) + data
}

// echConfig is what a server with this key would publish in DNS.
func echConfig(key *ecdh.PrivateKey) []byte {
	keyConfig := configID + x25519ID + withLength(string(key.PublicKey().Bytes())) + withLength(hpkeSuite)
	name := string([]byte{0, byte(len(publicName))}) + publicName
	return []byte("\xfe\x0d" + withLength(keyConfig+name+withLength("")))
}

// sharedSecret decapsulates the key in a ClientHello's extension (RFC 9180 section 4.1).
func sharedSecret(key *ecdh.PrivateKey, hello []byte) []byte {
	_, rest, _ := bytes.Cut(hello, []byte(hpkeSuite+configID+"\x00\x20"))
	encapsulated := rest[:x25519Len]
	dh := must(key.ECDH(must(ecdh.X25519().NewPublicKey(encapsulated))))
	const label = "HPKE-v1KEM" + x25519ID
	prk := must(hkdf.Extract(sha256.New, slices.Concat([]byte(label+"eae_prk"), dh), nil))
	context := string(encapsulated) + string(key.PublicKey().Bytes())
	return must(hkdf.Expand(sha256.New, prk, "\x00\x20"+label+"shared_secret"+context, sha256.Size))
}

func certificate() (tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{DNSNames: []string{publicName, hiddenName}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, roots
}

// A recording holds the writes of both ends, in order.
type recording struct {
	sync.Mutex
	lines bytes.Buffer
	hello []byte
}

type recordedEnd struct {
	net.Conn
	sender string
	to     *recording
}

func (end recordedEnd) Write(data []byte) (int, error) {
	end.to.Lock()
	if end.to.hello == nil {
		end.to.hello = slices.Clone(data)
	}
	fmt.Fprintf(&end.to.lines, "%s %x\n", end.sender, data)
	end.to.Unlock()
	return end.Conn.Write(data)
}

func serve(server *tls.Conn) {
	defer server.Close()
	if _, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
		io.WriteString(server, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")
	}
}

// record fetches a page from a server that takes only `group`. The client starts with X25519.
func record(name string, group tls.CurveID, isConfigStale bool) {
	serverKey := must(ecdh.X25519().GenerateKey(rand.Reader))
	publishedKey := serverKey
	if isConfigStale {
		publishedKey = must(ecdh.X25519().GenerateKey(rand.Reader))
	}
	var writes recording
	var keyLog bytes.Buffer
	sockets := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0))
	end := func(index int, sender string) net.Conn {
		return recordedEnd{must(net.FileConn(os.NewFile(uintptr(sockets[index]), sender))), sender, &writes}
	}
	own, roots := certificate()
	echKey := tls.EncryptedClientHelloKey{Config: echConfig(serverKey), PrivateKey: serverKey.Bytes(), SendAsRetry: true}
	server := tls.Server(end(0, "server"), &tls.Config{
		Certificates:             []tls.Certificate{own},
		CurvePreferences:         []tls.CurveID{group},
		EncryptedClientHelloKeys: []tls.EncryptedClientHelloKey{echKey},
	})
	client := tls.Client(end(1, "client"), &tls.Config{
		ServerName:                     hiddenName,
		RootCAs:                        roots,
		KeyLogWriter:                   &keyLog,
		CurvePreferences:               []tls.CurveID{tls.X25519, tls.CurveP256},
		EncryptedClientHelloConfigList: []byte(withLength(string(echConfig(publishedKey)))),
	})

	served := make(chan bool)
	go func() { serve(server); close(served) }()
	_, err := io.WriteString(client, "GET /page HTTP/1.1\r\nHost: "+hiddenName+"\r\n\r\n")
	var rejection *tls.ECHRejectionError
	if errors.As(err, &rejection) != isConfigStale || client.ConnectionState().ECHAccepted == isConfigStale {
		panic(fmt.Sprint(name, " did not go as planned: ", err))
	}
	<-served

	outerRandom := writes.hello[randomAt : randomAt+32]
	fmt.Fprintf(&keyLog, "ECH_SECRET %x %x\n", outerRandom, sharedSecret(publishedKey, writes.hello))
	fmt.Fprintf(&keyLog, "ECH_CONFIG %x %x\n", outerRandom, echConfig(publishedKey))
	path := filepath.Join(os.Args[1], name)
	check(os.WriteFile(path+".txt", writes.lines.Bytes(), 0o644))
	check(os.WriteFile(path+".keys", keyLog.Bytes(), 0o644))
}

func main() {
	record("accepted", tls.X25519, false)
	record("retried", tls.CurveP256, false)
	record("rejected", tls.X25519, true)
}
