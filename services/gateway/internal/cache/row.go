package cache

import (
	"encoding/binary"
	"strings"
	"time"
	"unique"

	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// row is an item without its status, packed into about 100 bytes. A gateway holds one for each sandbox in the store.
type row struct {
	group    unique.Handle[group]
	traits   unique.Handle[traits]
	revision uint64
	// packed is the id, the name, the claim, the times, the pods' names and the labels' own values, in that order.
	packed string
}

// group is what the sandboxes of one workload have in common.
type group struct{ cluster, namespace, workspace, labels string }

func newRow(it *item) row {
	data := appendText(make([]byte, 0, 128), it.key.ID)
	data = appendName(appendName(data, it.name, it.key.ID), it.claim, it.key.ID)
	// Times are close to each other, and most are whole seconds, so these numbers are short.
	const second = int64(time.Second)
	for _, number := range [...]int64{
		it.endedAt, it.since - it.endedAt,
		it.createdAt/second - it.endedAt, it.createdAt % second,
		it.readyAt/second - it.createdAt/second, it.readyAt % second,
	} {
		data = binary.AppendVarint(data, number)
	}
	data = appendText(data, string(it.pods))
	return row{
		group:  unique.Make(group{it.key.Cluster, it.key.Namespace, it.workspace, it.labels.shared}),
		traits: unique.Make(it.traits), revision: it.revision, packed: string(append(data, it.labels.own...)),
	}
}

// unpack allocates nothing: the item's strings are parts of the row's.
func (r *row) unpack(slot slot) item {
	it := item{traits: r.traits.Value(), revision: r.revision, slot: slot}
	var rest unpacker
	it.identity, rest = r.identity()
	const second = int64(time.Second)
	it.endedAt = rest.signed()
	it.since = rest.signed() + it.endedAt
	created := rest.signed() + it.endedAt
	it.createdAt = created*second + rest.signed()
	ready := rest.signed() + created
	it.readyAt = ready*second + rest.signed()
	it.pods = podNames(rest.text())
	it.labels = labelList{r.group.Value().labels, string(rest)}
	return it
}

func (r *row) identity() (id identity, rest unpacker) {
	g, rest := r.group.Value(), unpacker(r.packed)
	id.key, id.workspace = fold.Key{Cluster: g.cluster, Namespace: g.namespace, ID: rest.text()}, g.workspace
	id.name = rest.name(id.key.ID)
	id.claim = rest.name(id.key.ID)
	return id, rest
}

func (r *row) id() string {
	packed := unpacker(r.packed)
	return packed.text()
}

func (r *row) endedAt() int64 {
	_, rest := r.identity()
	return rest.signed()
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// appendName writes only the length of a name that the id ends with, as most do. It is negated to say so.
func appendName(data []byte, name, id string) []byte {
	if strings.HasSuffix(id, name) {
		return binary.AppendVarint(data, -int64(len(name)))
	}
	return append(binary.AppendVarint(data, int64(len(name))), name...)
}

// unpacker is the unread part of a packed string.
type unpacker string

func (u *unpacker) take(length int) (taken string) {
	taken, *u = string((*u)[:length]), (*u)[length:]
	return taken
}

func (u *unpacker) text() string {
	length, read := binary.Uvarint([]byte(*u))
	u.take(read)
	return u.take(int(length))
}

func (u *unpacker) signed() int64 {
	number, read := binary.Varint([]byte(*u))
	u.take(read)
	return number
}

func (u *unpacker) name(id string) string {
	length := int(u.signed())
	if length <= 0 {
		return id[len(id)+length:]
	}
	return u.take(length)
}
