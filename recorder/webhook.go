package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/retry"
	"rlog/internal/web/httpclient"
)

const (
	webhookTries   = 4
	webhookTimeout = 10 * time.Second
	// webhookGrace is how long Close waits for notices that have not gone out.
	webhookGrace = 3 * time.Second
)

// link returns the console's page for a held call, or "" if there is no console.
func (o *Options) link(id string) string {
	if o.Console == "" {
		return ""
	}
	return strings.TrimSuffix(o.Console, "/") + "/held/" + id
}

func (o *Options) checkAddresses() error {
	if o.Console != "" {
		if _, err := httpclient.ParseURL(o.Console); err != nil {
			return fmt.Errorf("the console's address: %w", err)
		}
	}
	if o.Webhook == "" {
		return nil
	}
	if o.Console == "" {
		return errors.New("a webhook sends a link to the console, so give the console's address too")
	}
	// The address is often a secret itself, so no message quotes it.
	address, err := url.Parse(o.Webhook)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return errors.New("the webhook's address must start with https:// or http://")
	}
	return nil
}

// A heldNotice says nothing of the call. Chat services show its text.
type heldNotice struct {
	Text string `json:"text"`
	Link string `json:"link"`
}

// A webhook tells the owner's address of held calls, in the background. It follows no redirect.
type webhook struct {
	address string
	client  *http.Client
	logger  *slog.Logger
	links   chan string
	closing chan struct{}
}

func newWebhook(options Options, closing chan struct{}) *webhook {
	return &webhook{
		address: options.Webhook, client: httpclient.New(nil), logger: options.Logger,
		links: make(chan string, maxHolds), closing: closing,
	}
}

func (w *webhook) tell(link string) {
	if w.address == "" {
		return
	}
	select {
	case w.links <- link:
	default:
		w.logger.Warn("the webhook is too far behind to be told of a held call", "link", link)
	}
}

func (w *webhook) run() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-w.closing
		time.AfterFunc(webhookGrace, cancel)
	}()
	for {
		select {
		case link := <-w.links:
			if err := w.send(ctx, link); err != nil {
				w.logger.Warn("the webhook was not told of a held call", "link", link, "error", err)
			}
		case <-w.closing:
			if len(w.links) == 0 {
				return
			}
		}
	}
}

func (w *webhook) send(ctx context.Context, link string) error {
	body, err := json.Marshal(heldNotice{Text: "A call waits for approval: " + link, Link: link})
	if err != nil {
		return err
	}
	backoff := retry.NewBackoff(250*time.Millisecond, webhookTimeout)
	for try := 1; ; try++ {
		again, err := w.post(ctx, body)
		if !again || try == webhookTries || retry.Sleep(ctx, backoff.Next()) != nil {
			return err
		}
	}
}

func (w *webhook) post(ctx context.Context, body []byte) (again bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := httpclient.Do(w.client, request, 1<<20)
	if err != nil {
		return true, err
	}
	if reply.Status/100 == 2 {
		return false, nil
	}
	return reply.Status >= 500 || reply.Status == http.StatusTooManyRequests, fmt.Errorf("it answered %d", reply.Status)
}
