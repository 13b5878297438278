package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// maxQuotaItems bounds the resources that one explanation lists.
const maxQuotaItems = 8

// plainQuantity leaves out long exponents, which take ParseQuantity unbounded time.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,20}(\.[0-9]{1,9})?([numkKMGTPE]i?|e[0-9]{1,2})?$`)

type quotaItem struct {
	name                     string
	requested, used, limited resource.Quantity
}

func (q quotaItem) tooLarge() bool { return q.requested.Cmp(q.limited) > 0 }

func (q quotaItem) left() resource.Quantity {
	left := q.limited.DeepCopy()
	left.Sub(q.used)
	if left.Sign() < 0 {
		return resource.Quantity{}
	}
	return left
}

// weighQuota reads "requested: a=1,b=2, used: …, limited: …". A request above the whole quota can
// never be admitted; one above what is left can, once something else ends.
func weighQuota(b *v1.Blocker, r *reading) {
	items := quotaItems(r.text)
	switch {
	case r.reason == ReasonQueued:
		b.Verdict = waits
		b.Explanation = "Another sandbox in the namespace waits for room in the quota, and gets all of its pods first. This one can start after it."
	case slices.ContainsFunc(items, quotaItem.tooLarge):
		explainAboveQuota(b, items)
	case len(items) > 0:
		explainQuotaInUse(b, items)
	}
}

// QuotaHeldOnlyBy reports whether a refusal names a resource whose whole use is the amount in held,
// which is keyed as quotas are. Nothing else can then end and make room.
func QuotaHeldOnlyBy(text string, held map[string]resource.Quantity) bool {
	return slices.ContainsFunc(quotaItems(text), func(item quotaItem) bool {
		amount := held[item.name]
		return !amount.IsZero() && amount.Cmp(item.used) == 0
	})
}

// AsOwnQuota rewords a quota that is in use, for when the sandbox's own other pod is all that uses it.
func AsOwnQuota(b *v1.Blocker) {
	if len(quotaItems(b.GetMessage())) > 0 {
		Meaning{needsAction, operator, "The sandbox's pods together ask for more than the whole quota. Waiting will not help.",
			"raise_quota", "Ask for less, or have the namespace's quota raised."}.ApplyTo(b)
	}
}

func explainAboveQuota(b *v1.Blocker, items []quotaItem) {
	var sentences, amounts []string
	for _, item := range items {
		if item.tooLarge() {
			sentences = append(sentences, fmt.Sprintf("It asks for %s of %s; the whole quota is %s.", &item.requested, item.name, &item.limited))
		}
	}
	Meaning{needsAction, operator, strings.Join(sentences, " ") + " Waiting will not help.", "raise_quota", "Have the namespace's quota raised."}.ApplyTo(b)

	lower := &v1.Advice{Code: AdviceLowerRequest, Actor: user, Requests: map[string]string{}}
	for _, item := range items {
		if item.limited.IsZero() {
			return
		}
		// What is left is admitted at once. With nothing left, the whole quota is admitted in time.
		fits := item.left()
		if fits.IsZero() {
			if !item.tooLarge() {
				continue
			}
			fits = item.limited
		}
		amounts = append(amounts, fmt.Sprintf("%s of %s", &fits, item.name))
		if !strings.HasPrefix(item.name, "limits.") {
			lower.Requests[strings.TrimPrefix(item.name, "requests.")] = fits.String()
		}
	}
	lower.Text = "Ask for at most " + strings.Join(amounts, " and ") + "."
	b.Actor, b.Advice = user, append([]*v1.Advice{lower}, b.GetAdvice()...)
}

func explainQuotaInUse(b *v1.Blocker, items []quotaItem) {
	var sentences []string
	for _, item := range items {
		left := item.left()
		sentences = append(sentences, fmt.Sprintf("It asks for %s of %s; the quota has %s of %s left.", &item.requested, item.name, &left, &item.limited))
	}
	b.Verdict = waits
	b.Explanation = strings.Join(sentences, " ") + " It can start when others in the namespace end."
}

// quotaItems returns nothing unless every requested resource has all its numbers: a message that
// was cut short may hide the one that decides.
func quotaItems(text string) []quotaItem {
	requested, used, limited := quotaList(text, "requested: "), quotaList(text, "used: "), quotaList(text, "limited: ")
	if len(requested) > maxQuotaItems || len(used) != len(requested) || len(limited) != len(requested) {
		return nil
	}
	items := make([]quotaItem, len(requested))
	for i := range items {
		items[i].name, _, _ = strings.Cut(requested[i], "=")
		if !IsName(items[i].name) || !items[i].parse(&items[i].requested, requested[i]) || !items[i].parse(&items[i].used, used[i]) || !items[i].parse(&items[i].limited, limited[i]) {
			return nil
		}
	}
	return items
}

func (q quotaItem) parse(into *resource.Quantity, pair string) bool {
	amount, ok := strings.CutPrefix(pair, q.name+"=")
	if !ok || !plainQuantity.MatchString(amount) {
		return false
	}
	var err error
	*into, err = resource.ParseQuantity(amount)
	return err == nil
}

func quotaList(text, label string) []string {
	_, list, ok := strings.Cut(text, label)
	if !ok {
		return nil
	}
	if end := strings.IndexAny(list, " \r\n\"\\"); end >= 0 {
		list = list[:end]
	}
	if strings.HasSuffix(list, "...") {
		return nil
	}
	return strings.SplitN(strings.TrimRight(list, ",.;:)]'"), ",", maxQuotaItems+1)
}
