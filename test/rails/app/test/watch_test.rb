require 'test_helper'

class WatchTest < ActiveSupport::TestCase
  self.use_transactional_tests = false

  test 'after the fixtures, the filter has their names and calls others free' do
    sql 'SELECT namecheck_rebuild()'
    assert_equal ['ready'], sql('SELECT DISTINCT state FROM namecheck_status')
    assert_equal [true, false], sql("SELECT username_maybe_taken('alice'), username_maybe_taken('bob')")
  end

  test "a schema dump is not told of the extension's schema" do
    assert_equal ['public'], User.connection.schema_names
  end

  test 'the database refuses what skips the validator' do
    error = assert_raises(ActiveRecord::StatementInvalid) { users(:alice).update_column(:username, 'root') }
    assert_equal 'namecheck_reserved', error.cause.result.error_field(PG::PG_DIAG_CONSTRAINT_NAME)
  end

  test 'fixtures that fail to load leave the column watched' do
    twins = { 'users' => [{ 'username' => 'twin' }] * 2 }
    assert_raises(ActiveRecord::RecordNotUnique) { User.connection.insert_fixtures_set(twins) }
    sql 'SELECT namecheck_rebuild()'
    assert_equal ['ready'], sql('SELECT DISTINCT state FROM namecheck_status')
  end

  # Rails 7.2 and 8.1 load fixtures in this way.
  test 'inside a transaction, such a failure is reported as itself' do
    connection = User.connection
    assert_raises(ActiveRecord::RecordNotUnique) do
      connection.transaction do
        connection.disable_referential_integrity { sql "INSERT INTO users (username) VALUES ('alice')" }
      end
    end
  end
end
