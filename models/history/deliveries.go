package history

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
	"postern/models/database"
	"postern/models/receivers"
)

// Attempt is one request and its response.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS float64   `json:"duration_ms"`
	Status     *int      `json:"status"`
	Error      *string   `json:"error"`
	ErrorCode  string    `json:"-"`
	Location   string    `json:"location,omitempty"`
	Excerpt    string    `json:"excerpt"`
	// Headers are those that were sent, as "Name: value" lines. Extra headers are masked.
	Headers string `json:"headers"`
	// Timings are all null for an attempt that 0.1.0 made.
	Timings models.Timings `json:"timings" gorm:"-"`
	// ResponseHeaders are "Name: value" lines, with credentials masked. ResponseHeadersOmitted counts those that did not fit.
	ResponseHeaders        string   `json:"response_headers" gorm:"-"`
	ResponseHeadersOmitted int      `json:"response_headers_omitted" gorm:"-"`
	QueueMS                *float64 `json:"-"`
	EncodedTimings         []byte   `json:"-" gorm:"column:timings"`
	EncodedResponseHeaders []byte   `json:"-" gorm:"column:response_headers"`
	// BatchID is nil if the request carried this delivery alone.
	BatchID *models.ID `json:"batch_id,omitempty"`
	// TemplateVersion is 0 under a contract without a template, and the fields after it are then empty.
	TemplateVersion int    `json:"-"`
	Method          string `json:"method,omitempty" gorm:"-"`
	ContentType     string `json:"content_type,omitempty" gorm:"-"`
	// Body is nil unless it differs from that of the last attempt.
	Body *string `json:"body,omitempty" gorm:"-" jsonschema:"What this attempt sent, if that is not the delivery's body."`
}

// AfterFind is GORM's hook.
func (a *Attempt) AfterFind(*gorm.DB) error {
	a.Timings = models.DecodeTimings(a.EncodedTimings)
	if a.QueueMS != nil {
		a.Timings.QueueMS = new(math.Round(*a.QueueMS*1000) / 1000)
	}
	a.ResponseHeaders, a.ResponseHeadersOmitted = models.DecodeResponseHeaders(a.EncodedResponseHeaders)
	return nil
}

// DeliveryDetail is a delivery with its body, attempts and receiver.
type DeliveryDetail struct {
	models.Delivery
	TraceID    string    `json:"trace_id,omitempty" jsonschema:"The W3C trace id of its event."`
	Body       string    `json:"body"`
	AttemptLog []Attempt `json:"attempt_log"`
	// Batches are those that the delivery was sent in, oldest first.
	Batches []SentBatch `json:"batches,omitempty"`
	// Message is what Body was rendered from: the delivery, or its batch.
	Message contract.Message `json:"-"`
	// Receiver may be deleted. Its CheckDeliverable reports whether a resend would be refused.
	Receiver models.Receiver `json:"-"`
}

// GetDelivery finds a delivery, with its body and its attempts, oldest first.
func (s *Store) GetDelivery(ctx context.Context, site models.Site, id models.DeliveryID) (DeliveryDetail, error) {
	db := s.db.WithContext(ctx)
	detail := DeliveryDetail{AttemptLog: []Attempt{}}
	var err error
	if detail.Delivery, detail.Receiver, err = FindDelivery(db, site, id); err != nil {
		return detail, err
	}
	event, err := s.GetEvent(ctx, site, id.EventID())
	if err != nil {
		return detail, err
	}
	detail.TraceID = models.TraceContext(event.TraceContext).FormatTraceID()
	err = db.Where("site_id = ? AND delivery_id = ? AND number <= ?", site.ID, id, detail.Attempts).Order("number").Find(&detail.AttemptLog).Error
	if err == nil && event.ErasedAt == nil {
		err = detail.addBodies(db, site, models.NewMessage(site.Slug, detail.ReceiverID, id, event.Name, event.OccurredAt, event.JobID, []byte(event.Data)))
	}
	return detail, err
}

// FindDelivery returns one of a site's deliveries and its receiver. db may be a transaction.
func FindDelivery(db *gorm.DB, site models.Site, id models.DeliveryID) (models.Delivery, models.Receiver, error) {
	var delivery models.Delivery
	if err := db.Take(&delivery, "site_id = ? AND id = ?", site.ID, id).Error; err != nil {
		return delivery, models.Receiver{}, database.OrNotFound(err, "delivery")
	}
	if err := database.LoadURL(db, &delivery.URL); err != nil {
		return delivery, models.Receiver{}, err
	}
	receiver, err := receivers.FindReceiver(db.Unscoped(), site, delivery.ReceiverID)
	return delivery, receiver, err
}

// ListEventDeliveries lists all deliveries of one event.
func (s *Store) ListEventDeliveries(ctx context.Context, site models.Site, eventID models.ID) ([]models.Delivery, error) {
	deliveries := []models.Delivery{}
	err := s.queryEventDeliveries(ctx, site, eventID).Order("id DESC").Find(&deliveries).Error
	return deliveries, cmp.Or(err, s.loadURLs(ctx, deliveries))
}

func (s *Store) loadURLs(ctx context.Context, deliveries []models.Delivery) error {
	return database.LoadURLs(s.db.WithContext(ctx), deliveries, func(d *models.Delivery) *models.ReceiverURL { return &d.URL })
}

func (s *Store) queryEventDeliveries(ctx context.Context, site models.Site, eventID models.ID) *gorm.DB {
	return s.db.WithContext(ctx).Model(&models.Delivery{}).Where("site_id = ? AND id > ? AND id <= ?", site.ID, eventID, models.MaxDeliveryID(eventID))
}

// DeliveryFilter selects deliveries. A zero field adds no condition.
type DeliveryFilter struct {
	ReceiverID models.ID
	// ID is that of an event or of a delivery.
	ID    models.ID
	Event string
	State models.State
	// Since and Until bound the time at which the event was accepted. Until is not included.
	Since, Until time.Time
	// DataValue finds events that hold that value, at any depth. DataField, such as "instance_id" or
	// "entry.id", says under which name.
	DataField, DataValue string
}

// ListDeliveries lists a site's history.
func (s *Store) ListDeliveries(ctx context.Context, site models.Site, filter DeliveryFilter, paging models.Paging) (models.Page[models.Delivery], error) {
	ids := models.NewIDRange(filter.Since, filter.Until)
	query, err := filter.applyFilter(s.db.WithContext(ctx).Model(&models.Delivery{}).Where("site_id = ? AND id >= ? AND id < ?", site.ID, ids.From, ids.To))
	if err != nil {
		return models.Page[models.Delivery]{}, err
	}
	var page models.Page[models.Delivery]
	if filter.DataField != "" || filter.DataValue != "" {
		page, err = s.searchData(ctx, site, filter, query, ids, paging)
	} else {
		page, err = database.FindPage(query, paging, deliveryKey)
	}
	return page, cmp.Or(err, s.loadURLs(ctx, page.Items))
}

var deliveryKey = database.SortKey[models.Delivery]{
	IDColumn: "id", GetCursor: func(d models.Delivery) models.Cursor { return models.Cursor{ID: models.ID(d.ID)} },
}

func (f DeliveryFilter) applyFilter(query *gorm.DB) (*gorm.DB, error) {
	if !f.ReceiverID.IsZero() {
		query = query.Where("receiver_id = ?", f.ReceiverID)
	}
	if isEvent := models.DeliveryID(f.ID).EventID() == f.ID; !isEvent {
		query = query.Where("id = ?", f.ID)
	} else if !f.ID.IsZero() {
		query = query.Where("id > ? AND id <= ?", f.ID, models.MaxDeliveryID(f.ID))
	}
	query, err := filterByEventName(query, "event", f.Event)
	if err != nil {
		return nil, err
	}
	switch state := models.State(models.NormalizeEnum(string(f.State))); state {
	case "":
	case models.Pending:
		query = query.Where("next_attempt_at IS NOT NULL") // which tells PostgreSQL to read the queue alone
	case models.Delivered, models.Failed:
		query = query.Where("state = ?", state)
	default:
		return nil, models.InvalidField("state", "invalid_state", "The state must be pending, delivered or failed.")
	}
	return query, models.CheckPeriod(f.Since, f.Until)
}

// filterByEventName narrows a query to one event name, if one is given.
func filterByEventName(query *gorm.DB, column, name string) (*gorm.DB, error) {
	name, err := normalizeNameFilter(name)
	if err != nil || name == "" {
		return query, err
	}
	return query.Where("lower("+column+") = ?", name), nil
}

// normalizeNameFilter returns an event name in lower case.
func normalizeNameFilter(name string) (string, error) {
	if strings.Contains(name, "*") {
		return "", models.InvalidField("event", "wildcard_not_allowed", "Give one whole event name. Wildcards work only in a receiver's subscriptions.")
	}
	return models.NormalizeEnum(name), nil
}
