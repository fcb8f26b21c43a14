package recorder_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"rlog/receipts"
	"rlog/recorder"
)

func ExampleWrap() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	// A real agent reads its key with receipts.ParsePrivateKey, and sets Log to recorder.LogAt(url, token).
	r, err := recorder.Open(
		recorder.Options{Key: receipts.GenerateKey(), Dir: dir, AgentID: "travel-bot", Clear: []string{"booking_id"}},
	)
	if err != nil {
		panic(err)
	}
	defer r.Close()

	type booking struct {
		ID string `json:"booking_id"`
		To string `json:"to"`
	}
	book := recorder.Wrap(r, "book_flight", func(_ context.Context, b booking) (string, error) {
		return "booked to " + b.To, nil
	})
	fmt.Println(book(context.Background(), booking{"BK-1234", "AMS"}))

	chain, _ := os.ReadFile(filepath.Join(dir, recorder.ChainFile))
	for item := range receipts.ReadBytes("", chain) {
		fields, _ := receipts.UnverifiedFields(item.JSON)
		fmt.Printf("%s %s\n", fields.Get("phase"), fields.Get("booking_id"))
	}
	// Output:
	// booked to AMS <nil>
	// "intent" "BK-1234"
	// "result" "BK-1234"
}
