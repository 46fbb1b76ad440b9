package testsite

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// choice is an option of a select, or one of a group of checkboxes.
type choice struct {
	Value, Label string
	On           bool
}

type choices []choice

var (
	timezones = choices{
		{Value: "UTC", Label: "UTC"},
		{Value: "Europe/London", Label: "London"},
		{Value: "America/New_York", Label: "New York"},
		{Value: "Asia/Tokyo", Label: "Tokyo"},
	}
	topics = choices{
		{Value: "billing", Label: "Billing"},
		{Value: "product", Label: "Product"},
		{Value: "security", Label: "Security"},
	}
	features = choices{
		{Value: "reminders", Label: "Payment reminders"},
		{Value: "portal", Label: "Customer portal"},
		{Value: "tax", Label: "Automatic tax"},
	}
	regions = choices{
		{Value: "europe", Label: "Europe"},
		{Value: "americas", Label: "Americas"},
		{Value: "asia", Label: "Asia"},
	}
)

// marked returns the choices with those in a comma-separated list switched on.
func (cs choices) marked(list string) choices {
	cs = slices.Clone(cs)
	for i := range cs {
		cs[i].On = slices.Contains(strings.Split(list, ","), cs[i].Value)
	}
	return cs
}

// list returns the valid ones of sent, comma-separated and in the order of cs.
func (cs choices) list(sent []string) string {
	var valid []string
	for _, c := range cs {
		if slices.Contains(sent, c.Value) {
			valid = append(valid, c.Value)
		}
	}
	return strings.Join(valid, ",")
}

type profile struct {
	DisplayName, Bio, timezone, topics string
	Newsletter                         bool
}

func (p profile) Timezones() choices { return timezones.marked(p.timezone) }
func (p profile) Topics() choices    { return topics.marked(p.topics) }

func (s *Site) showProfile(x *exchange) error {
	var p profile
	const query = "SELECT display_name, bio, timezone, topics, newsletter FROM users WHERE name = ?"
	err := s.db.QueryRow(query, x.session.User).
		Scan(&p.DisplayName, &p.Bio, &p.timezone, &p.topics, &p.Newsletter)
	if err != nil {
		return err
	}
	return s.render(x, "profile.html", page{Title: "Profile", Data: p})
}

func (s *Site) saveProfile(x *exchange) error {
	p := profile{
		DisplayName: strings.TrimSpace(x.PostFormValue("display_name")),
		Bio:         strings.ReplaceAll(x.PostFormValue("bio"), "\r\n", "\n"),
		timezone:    timezones.list([]string{x.PostFormValue("timezone")}),
		topics:      topics.list(x.PostForm["topics"]),
		Newsletter:  x.PostForm.Has("newsletter"),
	}
	if p.DisplayName == "" || p.timezone == "" {
		// Status 200, as most server-rendered applications answer a bad form.
		form := page{Title: "Profile", Data: p, Error: "A name and a time zone are required."}
		return s.render(x, "profile.html", form)
	}
	err := s.changeOne(
		"UPDATE users SET display_name = ?, bio = ?, timezone = ?, topics = ?, newsletter = ? WHERE name = ?",
		p.DisplayName, p.Bio, p.timezone, p.topics, p.Newsletter, x.session.User)
	if err != nil {
		return err
	}
	return s.done(x, "/settings/profile", "Profile updated.")
}

type workspace struct {
	Name, Owner, Logo, features, regions string
	Members                              []string
}

func (w workspace) Features() choices { return features.marked(w.features) }
func (w workspace) Regions() choices  { return regions.marked(w.regions) }

func (s *Site) showWorkspace(x *exchange) error { return s.renderWorkspace(x, "") }

func (s *Site) renderWorkspace(x *exchange, complaint string) error {
	var w workspace
	err := s.db.QueryRow("SELECT name, owner, logo, features, regions FROM workspace").
		Scan(&w.Name, &w.Owner, &w.Logo, &w.features, &w.regions)
	if err != nil {
		return err
	}
	w.Members, err = queryAll(s.db, func(name *string) []any { return []any{name} },
		"SELECT name FROM users WHERE name <> ? ORDER BY name", w.Owner)
	if err != nil {
		return err
	}
	return s.render(x, "workspace.html", page{Title: "Workspace", Data: w, Error: complaint})
}

func (s *Site) saveWorkspace(x *exchange) error {
	logo, err := uploadedLogo(x)
	if err != nil {
		return problem{http.StatusBadRequest, "Send the form as multipart/form-data: " + err.Error()}
	}
	name := strings.TrimSpace(x.PostFormValue("name"))
	if name == "" {
		return s.renderWorkspace(x, "A name is required.")
	}
	err = s.changeOne("UPDATE workspace SET name = ?, features = ?, regions = ?, logo = iif(?, ?, logo)",
		name, features.list(x.PostForm["features"]), regions.list(x.PostForm["regions"]),
		logo != "" || x.PostForm.Has("remove_logo"), logo)
	if err != nil {
		return err
	}
	return s.done(x, "/settings/workspace", "Workspace updated.")
}

// uploadedLogo returns the upload's name and SHA-256, or "" when no file was chosen.
func uploadedLogo(x *exchange) (string, error) {
	file, header, err := x.FormFile("logo")
	if errors.Is(err, http.ErrMissingFile) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%s %x", header.Filename, sum.Sum(nil)), errors.Join(err, file.Close())
}

// transferOwnership cannot be undone by its sender, who is no longer the owner.
func (s *Site) transferOwnership(x *exchange) error {
	to := x.PostFormValue("to")
	const transfer = "UPDATE workspace SET owner = ?1 WHERE owner = ?2 AND ?1 IN (SELECT name FROM users)"
	if s.changeOne(transfer, to, x.session.User) != nil {
		return problem{http.StatusForbidden, "Only the owner can transfer the workspace, and only to a member."}
	}
	return s.done(x, "/settings/workspace", "The workspace now belongs to "+to+".")
}
