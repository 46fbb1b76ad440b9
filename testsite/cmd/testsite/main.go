// Command testsite serves the test site on 127.0.0.1 until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/loaner/loaner/testsite"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var opts testsite.Options
	flag.IntVar(&opts.Port, "port", 0, "the port to listen on (default: a free one)")
	flag.StringVar(&opts.Database, "db", "", "a SQLite `file` to keep the data in (default: memory)")
	code := flag.Bool("code", false, "print the current six-digit login code and exit")
	flag.Parse()
	if *code {
		digits, err := totp.GenerateCode(testsite.TOTPSecret, time.Now())
		fmt.Println(digits)
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	site, err := testsite.Start(opts)
	if err != nil {
		return err
	}
	fmt.Println("# Log in as qa-alice. Run testsite -code for the second step.")
	for _, pair := range site.Env() {
		fmt.Println("export " + pair)
	}
	<-ctx.Done()
	return site.Close()
}
