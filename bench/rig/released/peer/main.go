// Peer serves a released.Service on its standard input and output, until the input ends.
package main

import (
	"io"
	"log"
	"net/rpc"
	"os"

	"github.com/actorlock/actorlock/bench/rig/released"
)

func main() {
	if err := rpc.Register(new(released.Service)); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}
