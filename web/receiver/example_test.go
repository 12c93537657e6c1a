package receiver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"postern/web/receiver"
)

// Without an [receiver.Inbox], the function has to be harmless to duplicateErr.
func ExampleVerifier_Handler() {
	verifier, err := receiver.NewVerifier(receiver.Config{
		Contract: receiver.Standard,
		Secrets:  []string{os.Getenv("WEBHOOK_SECRET")},
		Site:     "main",
		Events:   []string{"content.published"},
	})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/webhooks", verifier.Handler(func(_ context.Context, event receiver.Event) error {
		fmt.Println(event.Name, event.ID)
		return nil
	}))
}
