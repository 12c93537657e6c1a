package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"postern/models"
	"postern/models/catalog"
	"postern/models/settings"
	"postern/models/stores"
)

// Options are the flags of postern apply.
type Options struct {
	// DryRun makes every change, and then rolls back.
	DryRun bool
	// Prune deletes the receivers and event types that Apply created and the file lacks.
	Prune bool
}

const actor = models.CommandLine

// firstAnalyzeCount is the number of changed sites at which Apply first updates statistics. It does so again at every
// doubling: autovacuum cannot see uncommitted rows, and the plans for a nearly empty table read all of it for each site.
const firstAnalyzeCount = 128

var errDryRun = errors.New("roll back a dry run")

// Apply makes the installation match file, in one transaction, and returns what changed. If the stores reject
// anything, it changes nothing and returns LineErrors.
func Apply(ctx context.Context, store *stores.Stores, file *File, options Options) ([]Change, error) {
	a := &applier{store: store, file: file}
	err := store.DB.RunExclusiveTransaction(ctx, "postern.apply", func(ctx context.Context) error {
		steps := []func(context.Context) error{a.applySettings, a.applyEventTypes, a.applySites}
		if options.Prune { // first, so that a replacement fits within a limit
			steps = slices.Insert(steps, 0, a.pruneEventTypes, a.pruneReceivers)
		}
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if options.DryRun && len(a.errs) == 0 {
			return errDryRun
		}
		return a.errs.toError()
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	return a.changes, nil
}

type applier struct {
	store   *stores.Stores
	file    *File
	changes []Change
	errs    LineErrors
}

// recordResult records the change to the resource at path, or the store's rejection of it. A rejection rolls back only
// its savepoint, so one run finds every mistake. Any other error is returned.
func (a *applier) recordResult(path string, change Change, err error) error {
	if err == nil {
		if change.Action != Update || len(change.Details) > 0 {
			a.changes = append(a.changes, change)
		}
		return nil
	}
	rejection, ok := errors.AsType[*models.Error](err)
	if !ok || rejection.Kind == models.Unavailable || rejection.Kind == models.Internal {
		return err
	}
	rejection = rejection.MapArgs(func(arg any) any {
		if hinter, ok := arg.(models.OperatorHinter); ok {
			return hinter.Error() + " " + hinter.GetOperatorHint() + " (apply needs the flag too)"
		}
		return arg
	})
	fieldErrs := rejection.ListFieldErrors()
	if fieldErrs == nil {
		fieldErrs = []*models.Error{rejection}
	}
	for _, fieldErr := range fieldErrs {
		a.errs = append(a.errs, LineError{a.file.findLine(path + "." + fieldErr.Field), fieldErr})
	}
	return nil
}

func (a *applier) applySettings(ctx context.Context) error {
	if a.file.Settings == nil {
		return nil
	}
	change, err := a.updateSettings(ctx)
	return a.recordResult(".settings", change, err)
}

func (a *applier) updateSettings(ctx context.Context) (Change, error) {
	before, err := a.store.Settings.GetSettingsWithLogo(ctx)
	if err != nil {
		return Change{}, err
	}
	after, err := a.store.Settings.UpdateSettings(ctx, actor, *a.file.Settings)
	if err != nil {
		return Change{}, err
	}
	return compareModels[settings.SettingsInput]("settings", &before, after)
}

func (a *applier) applyEventTypes(ctx context.Context) error {
	for i, spec := range a.file.EventTypes {
		change, err := a.putEventType(ctx, spec)
		if err := a.recordResult(getEventTypePath(i), change, err); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) putEventType(ctx context.Context, spec eventTypeSpec) (Change, error) {
	before, err := toOptional(a.store.Catalog.GetEntry(ctx, spec.Name))
	if err != nil {
		return Change{}, err
	}
	spec.CreatedByApply = true
	saved, err := a.store.Catalog.PutEntry(ctx, actor, spec.Name, spec.EntryInput)
	if err != nil {
		return Change{}, err
	}
	return compareModels[catalog.EntryInput]("event type "+spec.Name, before, saved.Entry)
}

// toOptional converts the result of a lookup to nil if it is NotFound.
func toOptional[Model any](model Model, err error) (*Model, error) {
	if models.IsKind(err, models.NotFound) {
		return nil, nil
	}
	return &model, err
}

func (a *applier) applySites(ctx context.Context) error {
	isUpToDate, err := a.findUpToDateSites(ctx)
	if err != nil {
		return err
	}
	appliedCount, nextAnalyzeCount := 0, firstAnalyzeCount
	for i, spec := range a.file.Sites {
		if isUpToDate[spec.Slug] {
			continue
		}
		if appliedCount++; appliedCount == nextAnalyzeCount {
			nextAnalyzeCount *= 2
			if err := a.store.Sites.AnalyzeTables(ctx); err != nil {
				return err
			}
		}
		site, change, putErr := a.putSite(ctx, spec)
		err := a.recordResult(getSitePath(i), change, putErr)
		if putErr == nil && len(spec.Receivers) > 0 {
			err = a.applyReceivers(ctx, site, i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) putSite(ctx context.Context, spec siteSpec) (site models.Site, change Change, err error) {
	before, err := toOptional(a.store.Sites.GetSite(ctx, spec.Slug))
	if err == nil {
		site, _, err = a.store.Sites.PutSite(ctx, actor, spec.Slug, spec.SiteInput)
	}
	if err == nil {
		change, err = compareModels[models.SiteInput]("site "+site.Slug, before, site)
	}
	return site, change, err
}

// applyReceivers relies on PutSite's lock of the site, under which no receiver's version changes.
func (a *applier) applyReceivers(ctx context.Context, site models.Site, siteIndex int) error {
	stored, err := listReceivers(ctx, a.store, site)
	if err != nil {
		return err
	}
	for i, spec := range a.file.Sites[siteIndex].Receivers {
		var change Change
		var err error
		if index := slices.IndexFunc(stored, spec.matchesReceiver); index >= 0 {
			change, err = a.updateReceiver(ctx, site, stored[index], spec)
			stored = slices.Delete(stored, index, index+1)
		} else {
			change, err = a.createReceiver(ctx, site, spec)
		}
		if err := a.recordResult(getReceiverPath(siteIndex, i), change, err); err != nil {
			return err
		}
	}
	return nil
}

func (r receiverSpec) matchesReceiver(receiver models.Receiver) bool {
	if r.ID != "" {
		return r.ID == receiver.ID.String()
	}
	return r.getExternalID() == receiver.ExternalID
}

func formatReceiverName(site models.Site, receiver models.Receiver) string {
	return "receiver " + site.Slug + "/" + cmp.Or(receiver.ExternalID, receiver.ID.String())
}

func (a *applier) createReceiver(ctx context.Context, site models.Site, spec receiverSpec) (Change, error) {
	if spec.ID != "" {
		return Change{}, models.InvalidField("id", "unknown_receiver_id", "The site %s has no receiver with this id. To create one, give an external_id and no id.", site.Slug)
	}
	receiver, secret, err := a.store.Receivers.CreateReceiver(ctx, site, actor, spec.ReceiverInput)
	if err == nil {
		err = a.store.Receivers.MarkCreatedByApply(ctx, receiver.ID)
	}
	if err != nil {
		return Change{}, err
	}
	change, err := compareModels[models.ReceiverInput](formatReceiverName(site, receiver), nil, receiver)
	if secret != "" && spec.Secret == nil {
		change.Details = append(change.Details, "secret: generated and not shown; set it to ${NAME}, or rotate it")
	}
	if receiver.PollToken != "" {
		change.Details = append(change.Details, "poll_token: generated and not shown; replace it to get one")
	}
	return change, err
}

func (a *applier) updateReceiver(ctx context.Context, site models.Site, before models.Receiver, spec receiverSpec) (Change, error) {
	changedFields, err := a.store.Receivers.ListChangedFields(ctx, site, before.ID, spec.ReceiverInput)
	if err != nil {
		return Change{}, err
	}
	after, err := a.store.Receivers.UpdateReceiver(ctx, site, actor, before.ID, before.Version, spec.ReceiverInput)
	if err != nil || after.Version == before.Version {
		return Change{Action: Update}, err
	}
	return compareModels[models.ReceiverInput](formatReceiverName(site, after), &before, after, changedFields...)
}
