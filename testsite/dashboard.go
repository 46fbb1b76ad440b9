package testsite

import "fmt"

// money is an amount in cents.
type money int

func (m money) String() string { return fmt.Sprintf("$%d.%02d", m/100, m%100) }

func (s *Site) showDashboard(x *exchange) error {
	var d struct {
		Name              string
		Customers, Drafts int
		Outstanding       money
	}
	err := s.db.QueryRow(`SELECT display_name,
		(SELECT count(*) FROM customers),
		(SELECT count(*) FROM invoices WHERE status = 'draft'),
		(SELECT coalesce(sum(cents), 0) FROM invoices WHERE status = 'sent')
		FROM users WHERE name = ?`, x.session.User).Scan(&d.Name, &d.Customers, &d.Drafts, &d.Outstanding)
	if err != nil {
		return err
	}
	return s.render(x, "dashboard.html", page{Title: "Dashboard", Data: d})
}

// showStatus serves the form in the dashboard's iframe.
func (s *Site) showStatus(x *exchange) error {
	var status string
	if err := s.db.QueryRow("SELECT status FROM users WHERE name = ?", x.session.User).Scan(&status); err != nil {
		return err
	}
	return x.html("status.html", page{Title: "Your status", Data: status})
}

func (s *Site) saveStatus(x *exchange) error {
	err := s.changeOne("UPDATE users SET status = ? WHERE name = ?", x.PostFormValue("status"), x.session.User)
	if err != nil {
		return err
	}
	return x.redirect("/status")
}
