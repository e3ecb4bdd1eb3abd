// Runs Google's Bigtable emulator on loopback, and prints its address.
package main

import (
	"fmt"

	"cloud.google.com/go/bigtable/bttest"
	"google.golang.org/grpc"
)

func main() {
	server, err := bttest.NewServer("127.0.0.1:0", grpc.MaxRecvMsgSize(256<<20))
	if err != nil {
		panic(err)
	}
	fmt.Println("running on", server.Addr)
	select {}
}
