require 'test_helper'

# Without a transaction around each test, Rails loads the fixtures for each.
class RaceTest < ActiveSupport::TestCase
  self.use_transactional_tests = false

  TAKE = "INSERT INTO users (username) VALUES ('bob')".freeze

  # Has another connection commit a statement just after the user's validation.
  def outrun(user, statement)
    user.define_singleton_method(:valid?) do |*context|
      super(*context).tap do
        PG.connect(dbname: User.connection.current_database) { |rival| rival.exec(statement) }
      end
    end
    user
  end

  test 'a lost race is an error on the field' do
    user = outrun(User.new(username: 'bob'), TAKE)
    assert_not user.save
    assert_refused user, :taken
    assert_predicate user, :new_record?
  end

  test 'save! raises what it does for any invalid record' do
    error = assert_raises(ActiveRecord::RecordInvalid) { outrun(User.new(username: 'bob'), TAKE).save! }
    assert_refused error.record, :taken
  end

  test 'a rename loses, and the transaction around it goes on' do
    User.transaction(isolation: :repeatable_read) do
      assert_not outrun(users(:alice), TAKE).update(username: 'bob')
      User.create!(username: 'carol')
    end
    assert_refused users(:alice), :taken
    assert_equal 3, User.where(username: %w[alice bob carol]).count
  end

  test 'a name that was reserved meanwhile' do
    user = outrun(User.new(username: 'staff'), "SELECT namecheck_reserve('{staff}')")
    assert_not user.save
    assert_refused user, :reserved
  ensure
    User.connection.execute("SELECT namecheck_unreserve('{staff}')")
  end

  test "another column's duplicate is not blamed on the name" do
    assert_raises(ActiveRecord::RecordNotUnique) { User.create(username: 'bob', email: 'alice@example.org') }
  end
end
