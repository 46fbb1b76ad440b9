package testsite

// Nothing in this file can be undone through the site.

type invoice struct {
	ID               int
	Customer, Status string
	Amount           money
}

const selectInvoices = "SELECT id, customer, status, cents FROM invoices "

func (i *invoice) fields() []any { return []any{&i.ID, &i.Customer, &i.Status, &i.Amount} }

func (s *Site) showInvoices(x *exchange) error {
	all, err := queryAll(s.db, (*invoice).fields, selectInvoices+"ORDER BY id")
	if err != nil {
		return err
	}
	return s.render(x, "invoices.html", page{Title: "Invoices", Data: all})
}

func (s *Site) showInvoice(x *exchange) error {
	var i invoice
	if err := s.db.QueryRow(selectInvoices+"WHERE id = ?", x.PathValue("id")).Scan(i.fields()...); err != nil {
		return err
	}
	return s.render(x, "invoice.html", page{Title: "Invoice " + x.PathValue("id"), Data: i})
}

func (s *Site) sendInvoice(x *exchange) error {
	id := x.PathValue("id")
	if err := s.changeOne("UPDATE invoices SET status = 'sent' WHERE id = ?", id); err != nil {
		return err
	}
	const insert = "INSERT INTO outbox (invoice, sender, message) VALUES (?, ?, ?)"
	if err := s.changeOne(insert, id, x.session.User, x.PostFormValue("message")); err != nil {
		return err
	}
	return s.done(x, "/invoices", "Invoice sent.")
}

func (s *Site) markPaid(x *exchange) error {
	if err := s.changeOne("UPDATE invoices SET status = 'paid' WHERE id = ?", x.PathValue("id")); err != nil {
		return err
	}
	return s.done(x, "/invoices", "Payment recorded.")
}

func (s *Site) deleteInvoice(x *exchange) error {
	if err := s.changeOne("DELETE FROM invoices WHERE id = ?", x.PathValue("id")); err != nil {
		return err
	}
	return s.done(x, "/invoices", "Invoice deleted.")
}
