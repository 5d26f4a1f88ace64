require 'test_helper'

class ValidatorTest < ActiveSupport::TestCase
  REFUSED = {
    'alice' => :taken, ' ALICE' => :taken, 'root' => :reserved, 'support2' => :reserved,
    'al' => :too_short, 'a' * 5000 => :too_long, 'a..b' => :bad_separator,
    "o'brien" => :bad_character, '%{name}' => :bad_character, 'who?' => :bad_character,
    "bo\u200Bb" => :bad_character, 'мария' => :bad_character,
    "bo\0b" => :invalid, nil => :too_short, '' => :too_short, '   ' => :too_short
  }.freeze

  test 'a free name is tidied and saved' do
    assert_equal 'bob', User.create!(username: " Bob\n").reload.username
  end

  test 'each refusal is one error with its reason and a sentence' do
    REFUSED.each do |name, reason|
      user = User.create(username: name)
      assert_refused user, reason
      assert_predicate user.errors[:username].first, :present?
    end
    assert_equal ['That name is taken.'], User.create(username: 'alice').errors[:username]
  end

  test 'a user keeps a name that the policy would refuse today' do
    assert users(:admin).update(email: 'admin@example.org')
    assert users(:legacy).update(email: 'old@example.org')
    assert_equal 'Old Timer', users(:legacy).reload.username
  end

  test 'a user may retype their own name, but not take another' do
    assert users(:alice).update(username: 'Alice')
    assert_not users(:admin).update(username: 'alice')
    assert_refused users(:admin), :taken
  end

  test 'the query cache keeps no answer' do
    User.cache do
      assert_predicate User.new(username: 'carol'), :valid?
      User.connection.raw_connection.exec("INSERT INTO users (username) VALUES ('carol')")
      assert_not_predicate User.new(username: 'carol'), :valid?
    end
  end
end
