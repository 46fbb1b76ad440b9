package forms_test

import (
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/suite"

	"github.com/loaner/loaner/fixtures"
	"github.com/loaner/loaner/harness"
)

// CustomerSuite gives each method a fresh page and a customer of its own, which the rollback removes.
type CustomerSuite struct {
	fixtures.Suite
	row playwright.Locator
}

func TestCustomerSuite(t *testing.T) {
	s := &CustomerSuite{}
	s.Options = []harness.Option{harness.Writes("new-customer")}
	suite.Run(t, s)
}

func (s *CustomerSuite) SetupTest() {
	customer := fixtures.Seed(s.T(), s.Session(), "/api/customers", map[string]string{"name": "Seeded Ltd"})
	_, err := s.Page().Goto("/customers")
	s.Require().NoError(err)
	s.row = s.Page().Locator("#customer-" + customer.ID)
}

func (s *CustomerSuite) TestEdit() {
	s.Require().NoError(s.row.GetByText("Edit").Click())
	form := fixtures.On(s.Page()).Form(s.Page().Locator("#editor"))
	s.Require().NoError(form.Fill(fixtures.Values{"Note": "Pays late"}))
	_, err := form.Submit("Save")
	s.Require().NoError(err)
	s.NoError(expect.Locator(s.row).ToContainText("Pays late"))
}

func (s *CustomerSuite) TestOtherSeedsAreGone() {
	s.Require().NoError(expect.Locator(s.row).ToBeVisible())
	s.NoError(expect.Locator(s.Page().GetByText("Seeded Ltd")).ToHaveCount(1))
}
