//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

// renameMain is a chromedp program that changes the display name. It prints the site's
// message, and stays connected until its input ends.
func renameMain() {
	code := flag.Int("exit", 0, "the exit code")
	flag.Parse()
	ctx, cancel := remote.NewAllocator(context.Background(), os.Getenv("LOANER_CDP_URL"))
	defer cancel()
	ctx, _ = chromedp.NewContext(ctx) // the exit leaves its tab open, as a crash would
	err := chromedp.Do(ctx,
		chromedp.Navigate(os.Getenv("LOANER_BASE_URL")+"/settings/profile"),
		chromedp.SetValue("#display_name", "Edited"),
		chromedp.Click("main button"),
	)
	if err != nil {
		log.Fatal(err)
	}
	message, err := chromedp.Run(ctx, chromedp.Text(".flash"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(message)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(*code)
}
