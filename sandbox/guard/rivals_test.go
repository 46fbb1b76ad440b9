package guard_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// addressBook gives a value that it is sent under key to the new address alone.
type addressBook struct {
	*site
	addresses []object
	// givesBack makes a delete pass the value on to the first address.
	givesBack bool
}

func newAddressBook(t *testing.T, key string, held, lost any, addresses ...object) *addressBook {
	b := &addressBook{site: newSite(t, "records: {address: {match: POST /addresses}}"), addresses: append([]object{}, addresses...)}
	b.HandleFunc("GET /addresses", func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, b.addresses) })
	b.HandleFunc("POST /addresses", func(w http.ResponseWriter, r *http.Request) {
		made := body(r)
		for _, other := range b.addresses {
			if text(other[key]) == text(made[key]) && other["kind"] == made["kind"] {
				other[key] = lost
			}
		}
		made["id"] = len(b.addresses) + 1
		b.addresses = append(b.addresses, made)
		reply(w, 201, made)
	})
	b.HandleFunc("DELETE /addresses/{id}", func(_ http.ResponseWriter, r *http.Request) {
		b.addresses = slices.DeleteFunc(b.addresses, func(a object) bool { return text(a["id"]) == r.PathValue("id") })
		if b.givesBack {
			b.addresses[0][key] = held
		}
	})
	return b
}

func TestCreateThatTakesAValueFromAnotherObject(t *testing.T) {
	for key, c := range map[string]struct{ held, lost any }{
		"default": {true, false}, "role": {"primary", "spare"}, "pinned": {1, nil},
	} {
		begin := func(t *testing.T) (*addressBook, *run) {
			b := newAddressBook(t, key, c.held, c.lost,
				object{"id": 1, "town": "Leeds", key: c.held}, object{"id": 2, "town": "York", key: c.lost})
			r := b.begin(writes("address"))
			r.sent(r.json("POST", "/addresses", text(object{"town": "Hull", key: c.held})))
			return b, r
		}
		t.Run(key+" stays lost", func(t *testing.T) {
			b, r := begin(t)
			r.reported(key, "took this from", "/addresses/1")
			require.Equal(t, []string{"POST /addresses", "DELETE /addresses/3"}, b.writes())
		})
		t.Run(key+" stays lost after a kill", func(t *testing.T) {
			b, r := begin(t)
			require.ErrorContains(t, r.recovered(), "took this from")
			require.Len(t, b.addresses, 2)
		})
		t.Run(key+" comes back", func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				b, r := begin(t)
				b.meanwhile(func() { b.givesBack = true })
				restore(r)
				require.Len(t, b.addresses, 2)
				require.Equal(t, c.held, b.addresses[0][key])
			})
		})
	}
}

func TestCreateThatTakesOneOfSeveralFlags(t *testing.T) {
	b := newAddressBook(t, "default", true, false,
		object{"id": 1, "kind": "billing", "default": true}, object{"id": 2, "kind": "shipping", "default": true})
	r := b.begin(writes("address"))
	r.sent(r.json("POST", "/addresses", `{"kind":"shipping","default":true}`))
	r.reported("took this from", "/addresses/2")
	require.Equal(t, []string{"POST /addresses", "DELETE /addresses/3"}, b.writes())
}

func TestFlagThatTheTestOrAColleagueMovesIsNoLeftover(t *testing.T) {
	b := newAddressBook(t, "default", true, false, object{"id": 1, "kind": "billing", "default": true})
	r := b.begin(writes("address"))
	r.sent(r.json("POST", "/addresses", `{"town":"Hull","default":true}`))
	r.sent(r.json("POST", "/addresses", `{"town":"York","default":true}`))
	b.meanwhile(func() { b.addresses[0]["default"] = false })
	r.restored()
	require.Equal(t, []object{{"id": 1, "kind": "billing", "default": false}}, b.addresses)
}
