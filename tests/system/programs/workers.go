// With cgo, which os/user brings in, Go maps its heap through libc. Without, the program is static.
package main

import (
	"fmt"
	"os/exec"
	"os/user"
	"runtime/debug"
)

func main() {
	sizes := make(chan int)
	for n := 1; n <= 32; n++ {
		go func(n int) { sizes <- len(make([]byte, n<<20)) }(n)
	}
	sum := 0
	for n := 0; n < 32; n++ {
		sum += <-sizes
	}
	debug.FreeOSMemory()
	output, _ := exec.Command("echo", "child").Output()
	root, _ := user.LookupId("0")
	fmt.Println(sum, string(output), root.Username)
}
