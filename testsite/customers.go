package testsite

import (
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

type customer struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
	Tier  string `json:"tier"`
	Note  string `json:"note"`
}

const customerColumns = "id, name, email, tier, note"

func (c *customer) fields() []any { return []any{&c.ID, &c.Name, &c.Email, &c.Tier, &c.Note} }

// customerInput is a request's body. A field that was left out is nil.
type customerInput struct{ Name, Email, Tier, Note *string }

// readCustomer decodes and checks a body. Unless the verb is PATCH, fields left out get their defaults.
func readCustomer(x *exchange) (customerInput, error) {
	var in customerInput
	if x.Method != http.MethodPatch {
		in = customerInput{Name: new(""), Email: new(""), Tier: new("free"), Note: new("")}
	}
	if err := json.NewDecoder(x.Body).Decode(&in); err != nil {
		return in, problem{http.StatusBadRequest, "The body is not a customer in JSON: " + err.Error()}
	}
	if in.Name != nil && *in.Name == "" {
		return in, problem{http.StatusUnprocessableEntity, "A name is required."}
	}
	if in.Tier != nil && !slices.Contains([]string{"free", "pro", "enterprise"}, *in.Tier) {
		return in, problem{http.StatusUnprocessableEntity, "The tier must be free, pro or enterprise."}
	}
	return in, nil
}

func (s *Site) findCustomers(name string) ([]customer, error) {
	return queryAll(s.db, (*customer).fields,
		"SELECT "+customerColumns+" FROM customers WHERE instr(lower(name), lower(?)) ORDER BY id", name)
}

func answerCustomer(x *exchange, row *sql.Row) error {
	var c customer
	if err := row.Scan(c.fields()...); err != nil {
		return err
	}
	if x.Method == http.MethodPost {
		x.w.Header().Set("Location", fmt.Sprintf("/api/customers/%d", c.ID))
		return x.json(http.StatusCreated, c)
	}
	return x.json(http.StatusOK, c)
}

func (s *Site) showCustomers(x *exchange) error {
	return s.render(x, "customers.html", page{Title: "Customers"})
}

func (s *Site) listCustomers(x *exchange) error { return s.answerMatches(x, "") }

// searchCustomers is the site's example of a POST that only reads.
func (s *Site) searchCustomers(x *exchange) error {
	var search struct{ Query string }
	if err := json.NewDecoder(x.Body).Decode(&search); err != nil {
		return problem{http.StatusBadRequest, `Send {"query": "part of a name"}.`}
	}
	return s.answerMatches(x, search.Query)
}

func (s *Site) answerMatches(x *exchange, name string) error {
	found, err := s.findCustomers(name)
	if err != nil {
		return err
	}
	return x.json(http.StatusOK, found)
}

func (s *Site) getCustomer(x *exchange) error {
	return answerCustomer(x, s.db.QueryRow("SELECT "+customerColumns+" FROM customers WHERE id = ?", x.PathValue("id")))
}

func (s *Site) createCustomer(x *exchange) error {
	in, err := readCustomer(x)
	if err != nil {
		return err
	}
	if in.Name == nil || in.Email == nil || in.Tier == nil || in.Note == nil {
		return problem{http.StatusUnprocessableEntity, "No field may be null."}
	}
	row := s.db.QueryRow(
		"INSERT INTO customers (name, email, tier, note) VALUES (?, ?, ?, ?) RETURNING "+customerColumns,
		in.Name, in.Email, in.Tier, in.Note)
	return answerCustomer(x, row)
}

func (s *Site) updateCustomer(x *exchange) error {
	in, err := readCustomer(x)
	if err != nil {
		return err
	}
	return answerCustomer(x, s.db.QueryRow(`UPDATE customers
		SET name = coalesce(?, name), email = coalesce(?, email), tier = coalesce(?, tier), note = coalesce(?, note)
		WHERE id = ? RETURNING `+customerColumns, in.Name, in.Email, in.Tier, in.Note, x.PathValue("id")))
}

func (s *Site) deleteCustomer(x *exchange) error {
	if err := s.changeOne("DELETE FROM customers WHERE id = ?", x.PathValue("id")); err != nil {
		return err
	}
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Site) exportCustomers(x *exchange) error {
	all, err := s.findCustomers("")
	if err != nil {
		return err
	}
	rows := [][]string{{"id", "name", "email", "tier", "note"}}
	for _, c := range all {
		rows = append(rows, []string{strconv.Itoa(c.ID), c.Name, c.Email, c.Tier, c.Note})
	}
	x.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	x.w.Header().Set("Content-Disposition", `attachment; filename="customers.csv"`)
	return csv.NewWriter(x.w).WriteAll(rows)
}
