package apply

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonv1 "encoding/json"

	"go.yaml.in/yaml/v4"

	"postern/models"
	"postern/models/jsontree"
	"postern/models/settings"
	"postern/models/stores"
)

const exportHeader = `# Written by postern export, for postern apply.
# "****" keeps a stored credential. To set one, write ${NAME}, which reads that environment variable.
`

var marshalOptions = json.JoinOptions(json.Deterministic(true), jsonv1.OmitEmptyWithLegacySemantics(true))

// Export writes the installation's configuration as YAML, in a stable order and without credentials.
func Export(ctx context.Context, store *stores.Stores, output io.Writer) error {
	var exported configuration
	stored, err := store.Settings.GetSettingsWithLogo(ctx)
	if err != nil {
		return err
	}
	exportedSettings, err := toSpec[settings.SettingsInput](stored)
	if err != nil {
		return err
	}
	exported.Settings = &exportedSettings
	entries, err := store.Catalog.ListAllEntries(ctx)
	if err != nil {
		return err
	}
	if exported.EventTypes, err = toSpec[[]eventTypeSpec](entries); err != nil {
		return err
	}
	if exported.Sites, err = exportSites(ctx, store); err != nil {
		return err
	}
	return writeYAML(output, exported)
}

// toSpec converts what the API returns to what it accepts: the fields that have the same JSON name, with
// credentials masked.
func toSpec[Spec, Model any](model Model) (spec Spec, err error) {
	encoded, err := json.Marshal(model, marshalOptions)
	if err == nil {
		err = json.Unmarshal(encoded, &spec)
	}
	maskCredentials(reflect.ValueOf(&spec), "")
	return spec, err
}

func toTree[Spec any](spec Spec) (*jsontree.Node, error) {
	encoded, err := json.Marshal(spec, marshalOptions)
	if err != nil {
		return nil, err
	}
	return jsontree.ParseJSON(encoded)
}

func exportSites(ctx context.Context, store *stores.Stores) ([]siteSpec, error) {
	sites, err := listAll(func(paging models.Paging) (models.Page[models.Site], error) {
		return store.Sites.ListSites(ctx, "", paging)
	})
	if err != nil {
		return nil, err
	}
	operatorSite, err := store.Sites.GetSite(ctx, models.OperatorSlug)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sites, func(a, b models.Site) int { return cmp.Compare(a.Slug, b.Slug) })
	sites = append(sites, operatorSite)
	receiversBySiteID, err := store.Receivers.ListBySite(ctx, sites)
	if err != nil {
		return nil, err
	}
	specs, err := toSpec[[]siteSpec](sites)
	for i := 0; i < len(specs) && err == nil; i++ {
		specs[i].Receivers, err = exportReceivers(receiversBySiteID[sites[i].ID])
	}
	return specs, err
}

func exportReceivers(receivers []models.Receiver) ([]receiverSpec, error) {
	specs, err := toSpec[[]receiverSpec](receivers)
	for i := range specs {
		if specs[i].getExternalID() == "" {
			specs[i].ExternalID = nil
		} else {
			specs[i].ID = "" // so that the file also applies to another installation
		}
	}
	return specs, err
}

func listReceivers(ctx context.Context, store *stores.Stores, site models.Site) ([]models.Receiver, error) {
	return listAll(func(paging models.Paging) (models.Page[models.Receiver], error) {
		return store.Receivers.ListReceivers(ctx, site, nil, paging)
	})
}

func listAll[T any](listPage func(models.Paging) (models.Page[T], error)) (items []T, err error) {
	for paging := (models.Paging{Limit: models.MaxPageSize}); ; {
		page, err := listPage(paging)
		if items = append(items, page.Items...); err != nil || page.Next == nil {
			return items, err
		}
		paging.Cursor = *page.Next
	}
}

func writeYAML(output io.Writer, exported configuration) error {
	tree, err := toTree(exported)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(output, exportHeader); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(output)
	encoder.SetIndent(2)
	if err := encoder.Encode(toYAML(tree)); err != nil {
		return err
	}
	return encoder.Close()
}

func toYAML(tree *jsontree.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: tree.Text}
	switch tree.Kind {
	case '{':
		node.Kind = yaml.MappingNode
		for _, member := range tree.Members {
			node.Content = append(node.Content, toYAMLString(member.Name), toYAML(member.Value))
		}
	case '[':
		node.Kind = yaml.SequenceNode
		for _, item := range tree.Items {
			node.Content = append(node.Content, toYAML(item))
		}
	case '"':
		return toYAMLString(tree.Text)
	case '0':
		if node.ShortTag() == "!!str" { // beyond the range of a float64
			node.Tag = "!!float"
		}
	}
	return node
}

// needsQuotesPattern matches the strings that a plain or block scalar might not preserve.
var needsQuotesPattern = regexp.MustCompile(`^\s|\n\n$|^<<$|[\r\x{85}\x{2028}\x{2029}]`)

func toYAMLString(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if needsQuotesPattern.MatchString(text) || text == models.Masked {
		node.Style = yaml.DoubleQuotedStyle
	} else if strings.Contains(text, "\n") {
		node.Style = yaml.LiteralStyle
	}
	return node
}
