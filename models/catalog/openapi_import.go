package catalog

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"postern/models"
)

// MaxDocumentBytes limits an OpenAPI document.
const MaxDocumentBytes = 16 << 20

// ErrDocumentTooLarge is the error for a document over MaxDocumentBytes.
var ErrDocumentTooLarge = models.NewError(models.TooLarge, "document_too_large", "The document is over the limit of %d MiB.", MaxDocumentBytes>>20).WithField("document")

// ImportResult names the document's webhooks, by what the import does with them.
type ImportResult struct {
	Added     []string `json:"added"`
	Changed   []string `json:"changed"`
	Unchanged []string `json:"unchanged"`
	DryRun    bool     `json:"dry_run"`
}

// ImportOpenAPI saves each webhook of an OpenAPI 3.1 document, in JSON or YAML, as an entry: all of them, or none.
// It removes nothing: a description, example or schema that the document lacks keeps its stored value.
func (s *Store) ImportOpenAPI(ctx context.Context, by models.Actor, document []byte, dryRun bool) (ImportResult, error) {
	result := ImportResult{DryRun: dryRun}
	webhooks, err := parseWebhooks(document)
	if err != nil {
		return result, err
	}
	err = s.changeCatalog(ctx, func(tx *gorm.DB) error {
		var names []string
		for _, webhook := range webhooks {
			if models.IsEventName(webhook.name) {
				names = append(names, webhook.name)
			}
		}
		var entries []Entry
		if err := tx.Find(&entries, "name IN ?", names).Error; err != nil {
			return err
		}
		var changes []*EntryChange
		for _, webhook := range webhooks {
			var stored Entry
			if index := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == webhook.name }); index >= 0 {
				stored = entries[index]
			}
			change, err := planChange(stored, webhook.name, webhook.input)
			switch {
			case err != nil:
				return wrapWebhookError(webhook.name, err)
			case change.IsCreated:
				result.Added = append(result.Added, webhook.name)
			case len(change.Changes) > 0:
				result.Changed = append(result.Changed, webhook.name)
			default:
				result.Unchanged = append(result.Unchanged, webhook.name)
			}
			changes = append(changes, &change)
		}
		if err := checkEntryLimit(tx, len(result.Added)); err != nil || dryRun {
			return err
		}
		return saveChanges(tx, by, changes...)
	})
	return result, err
}
