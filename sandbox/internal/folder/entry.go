package folder

import (
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"
)

// entry is what is at one path.
type entry struct {
	Path name
	Kind kind        `json:",omitempty"`
	Mode fs.FileMode `json:",omitempty"`
	// Content is the hash of a file's bytes, and Target where a link points.
	Content string `json:",omitempty"`
	Target  name   `json:",omitempty"`
	Stamp   stamp  `json:",omitzero"`
	// Fresh says that it was changed so shortly before it was looked at that another change could leave the stamp alone.
	Fresh bool `json:",omitempty"`

	look int // the last that saw it
}

type kind string

const (
	absent    kind = ""
	file      kind = "file"
	directory kind = "folder"
	link      kind = "link"
	// A database's file is never opened: closing it would drop this process's locks on it, and a copy would be torn.
	database kind = "database"
)

// stamp is what the file system says of a file without reading it. Any write changes it.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
	User, Group             int
}

// name is a path under the folder, with slashes, or a link's target. It need not be UTF-8, as JSON's strings must.
type name string

func (n name) MarshalText() ([]byte, error) { return []byte(url.QueryEscape(string(n))), nil }

func (n *name) UnmarshalText(text []byte) error {
	plain, err := url.QueryUnescape(string(text))
	*n = name(plain)
	return err
}

// state is what the judge compares: all but times and owners.
func (e *entry) state() string {
	switch e.Kind {
	case absent:
		return "nothing"
	case database:
		return fmt.Sprintf("a database of %d bytes, last written at %s", e.Stamp.Size,
			time.Unix(0, e.Stamp.Modified).Format(time.RFC3339Nano))
	}
	return strings.TrimSpace(fmt.Sprintf("a %s %s %s%s", e.Kind, e.Mode, e.Content, e.Target))
}

func (e *entry) same(other *entry) bool { return e.state() == other.state() }

// change says what a test did, to turn e into now.
func (e *entry) change(now *entry) string {
	switch {
	case e.Kind == absent:
		return "created"
	case now.Kind == absent:
		return "deleted"
	}
	return "changed"
}
