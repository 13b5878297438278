package cache

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// hashPrefix begins a digest that is a hash. It is not UTF-8, so no label begins with it.
	hashPrefix  = "\xff"
	digestBytes = len(hashPrefix) + 8
	// ownValue stands in labelList.shared for the next value in labelList.own.
	ownValue = "\xfe"
	// nameValue stands there for the sandbox's name, which most platforms put in a label.
	nameValue = "\xfd"
)

// The seed is secret, so nobody can choose labels that collide.
var labelSeed = maphash.MakeSeed()

// digest shortens a label's key or value to what a selector needs. Text is only compared for equality,
// for which a 64-bit hash will do. Numbers stay as they are, for the operators < and >.
func digest(text string) string {
	if len(text) <= digestBytes || isNumber(text) {
		return text
	}
	return string(binary.LittleEndian.AppendUint64([]byte(hashPrefix), maphash.String(labelSeed, text)))
}

func isNumber(text string) bool {
	if len(text) > validation.LabelValueMaxLength || text[0] > '9' {
		return false
	}
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

// labelList is the digests of a sandbox's labels. shared has each key and its value, and is the same for many sandboxes.
// own has the values that differ between them, such as an id.
type labelList struct{ shared, own string }

func newLabelList(set map[string]string, name string) labelList {
	var shared []byte
	for _, key := range slices.Sorted(maps.Keys(set)) {
		value := nameValue
		if set[key] != name {
			value = digest(set[key])
		}
		shared = appendText(appendText(shared, digest(key)), value)
	}
	return labelList{shared: string(shared)}
}

func (l labelList) all() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for shared, own := unpacker(l.shared), unpacker(l.own); shared != ""; {
			key, value := shared.text(), shared.text()
			if value == ownValue {
				value = own.text()
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

// labelHistory learns which labels differ between the sandboxes of a workspace. It is a hash table of each label's first value.
// A collision only costs memory: it makes a label count as differing.
type labelHistory [1 << 18]uint32

const differs = math.MaxUint32

// split moves the values that differ between sandboxes out of the shared part.
func (h *labelHistory) split(workspace string, list labelList) labelList {
	var shared, own []byte
	for key, value := range list.all() {
		first := &h[maphash.Comparable(labelSeed, [2]string{workspace, key})%uint64(len(h))]
		if hash := uint32(maphash.String(labelSeed, value)); *first == 0 || *first == hash {
			*first = hash
		} else {
			*first, own, value = differs, appendText(own, value), ownValue
		}
		shared = appendText(appendText(shared, key), value)
	}
	return labelList{string(shared), string(own)}
}

// selector is a label selector that works on digests.
type selector struct {
	labels.Selector
	// digests has those of the selector's keys, and values its values by their digests.
	digests, values map[string]string
}

func parseSelector(text string) (*selector, error) {
	parsed, err := labels.Parse(text)
	if err != nil || parsed.Empty() {
		return nil, err
	}
	s := &selector{parsed, map[string]string{}, map[string]string{}}
	requirements, _ := parsed.Requirements()
	for _, requirement := range requirements {
		s.digests[requirement.Key()] = digest(requirement.Key())
		for _, value := range requirement.ValuesUnsorted() {
			s.values[digest(value)] = value
		}
	}
	return s, nil
}

// A nil selector matches everything.
func (s *selector) matches(list labelList, name string) bool {
	return s == nil || s.Matches(selectorLabels{s, list, name})
}

// selectorLabels turns the digests that a selector names back into text. Any other value stays a digest, and so matches none of its values.
type selectorLabels struct {
	selector *selector
	list     labelList
	name     string
}

func (l selectorLabels) Lookup(key string) (string, bool) {
	wanted := l.selector.digests[key]
	for key, value := range l.list.all() {
		if key == wanted {
			if value == nameValue {
				value = digest(l.name)
			}
			if text, named := l.selector.values[value]; named {
				return text, true
			}
			return value, true
		}
	}
	return "", false
}

func (l selectorLabels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

func (l selectorLabels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
