package migrations

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"postern/models/redact"
)

// textColumn is a column in which 0.1.0 may have stored a URL. In its SQL, t is the row.
type textColumn struct {
	table, name string
	// urlsSQL gives the URLs that the text may repeat, separated by line feeds.
	urlsSQL      string
	conditionSQL string
	redactText   func(urlRedactor, string) string
}

const systemEventNamesSQL = `('postern.receiver.failing', 'postern.receiver.disabled', 'postern.receiver.recovered', 'postern.delivery.failed')`

// selectReceiverURLs returns SQL for all URLs of a receiver, the current one first.
func selectReceiverURLs(receiverIDSQL string) string {
	return `(SELECT string_agg(c.url, E'\n' ORDER BY c.url <> r.url COLLATE "C")
		FROM postern.receivers r JOIN postern.clear_urls c ON c.receiver_id = r.id WHERE r.id = ` + receiverIDSQL + `)`
}

// selectSubjectURLs returns SQL for the URLs of the receiver that a system event is about.
func selectSubjectURLs(dataSQL string) string {
	return selectReceiverURLs(`substring(` + dataSQL + ` FROM '^\{"receiver_id":"([0-9a-f-]{36})"')::uuid`)
}

// selectDeliveryURLs returns SQL for a delivery's URL and, for a system event, the URLs that an echo of its body repeats.
func selectDeliveryURLs(alias string) string {
	return fmt.Sprintf(`concat_ws(E'\n', %[1]s.url, CASE WHEN %[1]s.event IN %[2]s THEN
		(SELECT %[3]s FROM postern.events e WHERE e.site_id = %[1]s.site_id AND e.id = %[1]s.event_id) END)`,
		alias, systemEventNamesSQL, selectSubjectURLs("e.data"))
}

func listTextColumns() []textColumn {
	response, message := urlRedactor.redactResponse, urlRedactor.redactMessage
	deliveryURLs := selectDeliveryURLs("t")
	attemptURLs := `(SELECT ` + selectDeliveryURLs("d") + ` FROM postern.deliveries d WHERE d.site_id = t.site_id AND d.id = t.delivery_id LIMIT 1)`
	// Most errors are "The receiver answered 503 Service Unavailable.", which needs no lookup.
	hasDetail := func(name string) string { return name + ` !~ '^The receiver answered \d+[A-Za-z ]*\.$'` }
	return []textColumn{
		{"queue", "last_error", deliveryURLs, hasDetail("last_error"), message},
		{"finished_deliveries", "last_error", deliveryURLs, hasDetail("last_error"), message},
		{"finished_deliveries", "location", deliveryURLs, "true", response},
		{"finished_deliveries", "excerpt", deliveryURLs, "true", response},
		{"delivery_attempts", "error", attemptURLs, hasDetail("error"), message},
		{"delivery_attempts", "location", attemptURLs, "true", response},
		{"delivery_attempts", "excerpt", attemptURLs, "true", response},
		{"dead_letters", "last_error", attemptURLs, hasDetail("last_error"), message},
		{"health", "last_error", selectReceiverURLs("t.receiver_id"), "true", message},
		{"receivers", "disabled_reason", selectReceiverURLs("t.id"), "true", message},
		{
			"audit_entries", "detail", selectReceiverURLs(`substring(t.subject FROM '^[0-9a-f-]{36}$')::uuid`),
			`action IN ('receiver.created', 'receiver.deleted', 'receiver.disabled', 'resend.started', 'retry.started', 'backfill.started')`, message,
		},
	}
}

// The rewrite of events removes the replaced row versions. It names backfills, because altering data would reset its compression.
const finishSystemEventsSQL = `
	UPDATE postern.queue q SET data_bytes = (SELECT octet_length(e.data) FROM postern.events e WHERE e.site_id = q.site_id AND e.id = q.event_id)
	WHERE event IN ` + systemEventNamesSQL + ` AND EXISTS (SELECT FROM postern.events e WHERE e.site_id = q.site_id AND e.id = q.event_id);
	ALTER TABLE postern.events ALTER backfills TYPE integer USING backfills + 0`

// redactStoredTexts updates rows in place. The rest of migration 8 rewrites their tables, except events,
// which is large and so is rewritten here only if it had a URL.
func redactStoredTexts(ctx context.Context, tx *sql.Tx) error {
	for _, column := range listTextColumns() {
		if _, err := column.redactRows(ctx, tx); err != nil {
			return err
		}
	}
	data := textColumn{"events", "data", selectSubjectURLs("t.data"), "name IN " + systemEventNamesSQL, urlRedactor.redactSystemEvent}
	changedCount, err := data.redactRows(ctx, tx)
	if err == nil && changedCount > 0 {
		_, err = tx.ExecContext(ctx, finishSystemEventsSQL)
	}
	return err
}

func (c textColumn) redactRows(ctx context.Context, tx *sql.Tx) (changedCount int, err error) {
	type textRow struct{ rowID, urls, text string }
	query := fmt.Sprintf(`SELECT t.ctid::text, coalesce(%s, ''), t.%s FROM postern.%s t WHERE octet_length(t.%[2]s) >= %[4]d AND %[5]s`,
		c.urlsSQL, c.name, c.table, redact.MinLength, c.conditionSQL)
	update := fmt.Sprintf(`
		UPDATE postern.%s t SET %s = changed.text FROM unnest($1::text[]::tid[], $2::text[]) changed (row_id, text)
		WHERE t.ctid = changed.row_id AND t.ctid = ANY ($1::text[]::tid[])`, c.table, c.name)
	scan := func(rows *sql.Rows, r *textRow) error { return rows.Scan(&r.rowID, &r.urls, &r.text) }
	err = forEachBatch(ctx, tx, query, scan, func(batch []textRow) error {
		redactors := map[string]urlRedactor{}
		var rowIDs, texts []string
		for _, row := range batch {
			if _, found := redactors[row.urls]; !found {
				redactors[row.urls] = newURLRedactor(strings.Split(row.urls, "\n"))
			}
			if text := c.redactText(redactors[row.urls], row.text); text != row.text {
				rowIDs, texts = append(rowIDs, row.rowID), append(texts, text)
			}
		}
		if changedCount += len(rowIDs); len(rowIDs) == 0 {
			return nil
		}
		_, err := tx.ExecContext(ctx, update, rowIDs, texts)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("redact %s.%s: %w", c.table, c.name, err)
	}
	return changedCount, nil
}

// urlRedactor redacts some URLs. A relative redirect is resolved against origin, that of the first.
type urlRedactor struct {
	redactor redact.Redactor
	origin   string
}

func newURLRedactor(urls []string) urlRedactor {
	var values []string
	for _, url := range urls {
		values = append(values, redact.ListURLValues(url)...)
	}
	return urlRedactor{redact.New(values...), redact.GetOrigin(urls[0])}
}

func (r urlRedactor) redactResponse(text string) string { return r.redactor.Redact(text) }

var (
	redirectPattern = regexp.MustCompile(`(?s)^(.* Its redirect to )(.*)( was not followed\.)$`)
	urlPattern      = regexp.MustCompile(`https?://[^\s"]+`)
)

// redactMessage is for a text that Postern wrote, in which it reduces every URL to its origin.
func (r urlRedactor) redactMessage(text string) string {
	if match := redirectPattern.FindStringSubmatch(text); match != nil {
		return match[1] + r.redactor.Redact(redact.ResolveOrigin(r.origin, match[2])) + match[3]
	}
	return r.redactor.Redact(urlPattern.ReplaceAllStringFunc(text, redact.GetOrigin))
}

func (r urlRedactor) redactSystemEvent(text string) string {
	var data struct { // as 0.1.0 wrote it
		ReceiverID string `json:"receiver_id"`
		URL        string `json:"url"`
		Reason     string `json:"reason,omitempty"`
		DeliveryID string `json:"delivery_id,omitempty"`
		Count      int64  `json:"count,omitempty"`
	}
	if json.Unmarshal([]byte(text), &data) != nil || data.URL == "" {
		return text
	}
	data.URL, data.Reason = redact.GetOrigin(data.URL), r.redactMessage(data.Reason)
	encoded, _ := json.Marshal(data) // strings and integers cannot fail
	return string(encoded)
}
